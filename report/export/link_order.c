/* One module's symbols in the order of their first calls, for lld's --symbol-ordering-file. */
#include "report/export/formats.h"
#include "report/export/module.h"
#include "report/text/text.h"

#include <inttypes.h>

struct listing {
    VEC(char *) symbols;
    int64_t untimed, unnamed;
};

static void listing_free(struct listing *listing)
{
    VEC_EACH (symbol, &listing->symbols)
        free(*symbol);
    VEC_FREE(&listing->symbols);
}

/* The file has no quoting. A linker trims each line, and takes one that starts with # for a comment. */
static bool can_be_a_line(const char *symbol)
{
    if (!symbol || !*symbol || strchr("# ", *symbol) || symbol[strlen(symbol) - 1] == ' ')
        return false;
    AUTO_FREE char *harmless = text_harmless(symbol);
    return strcmp(harmless, symbol) == 0;
}

static struct error *list_symbols(struct export *export, int64_t module_id, struct listing *listing)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(export_query(export, "first_hits", &row));
    query_restart_with(row, module_id);
    while (query_next(row)) {
        bool is_untimed = query_type(row, 1) == VALUE_NULL;
        const char *symbol = query_text(row, 0);
        if (can_be_a_line(symbol)) {
            VEC_PUSH(&listing->symbols, text_copy(symbol));
            listing->untimed += is_untimed;
        } else {
            listing->unnamed++;
        }
    }
    return query_error(row);
}

static void warn_of_gaps(struct export *export, const struct export_module *module,
                         const struct listing *listing)
{
    if (!listing->symbols.count && !listing->unnamed)
        export_warn(export, "no function of %s was seen to be called", module->name);
    if (listing->untimed)
        export_warn(export,
                    "functions without a time of their first call come last, the most called first: %s",
                    units_count(listing->untimed).text);
    if (listing->unnamed)
        export_warn(export, "functions that ran but have no symbol that the file can hold are left out: %s",
                    units_count(listing->unnamed).text);
    if (module->uncounted)
        export_warn(export, "functions of %s that were not watched throughout may be missing: %s",
                    module->name, units_count(module->uncounted).text);
}

struct error *link_order_write(struct export *export, FILE *out)
{
    const struct profile_session *session = &export->profile.session;
    if (!session->counted && !session->is_first_hit)
        return error_new("an order needs first calls, and session %" PRId64
                         " has none; record with --first-hit",
                         session->id);
    AUTO_MODULES export_modules modules = {0};
    CLEANUP(listing_free) struct listing listing = {0};
    TRY(export_modules_choose(export, &modules));
    TRY(list_symbols(export, modules.items[0].id, &listing));
    export_end_reading(export);
    if (listing.unnamed && !listing.symbols.count)
        return error_new("an order needs symbols, and session %" PRId64
                         " has none of the functions of %s that ran; "
                         "record a build that is not stripped",
                         session->id, modules.items[0].name);
    export_mute_sampling(export);
    warn_of_gaps(export, &modules.items[0], &listing);
    VEC_EACH (symbol, &listing.symbols)
        fprintf(out, "%s\n", *symbol);
    return NULL;
}
