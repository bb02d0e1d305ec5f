#include "report/export/module.h"

#include "base/sort.h"
#include "image/origin.h"
#include "image/pattern.h"
#include "report/queries.h"
#include "report/text/suggestion.h"

#include <inttypes.h>

static bool is_file(const struct export_module *module)
{
    return *module->name && *module->name != '[';
}

static uint64_t rank_of(const void *item)
{
    const struct export_module *module = item;
    if (!is_file(module))
        return UINT32_MAX;
    return 2 * (uint64_t)origin_of(module->path) + (strstr(module->name, ".so") != NULL);
}

struct error *export_modules_load(struct export *export, export_modules *modules)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(export_query(export, "modules", &row));
    while (query_next(row))
        VEC_PUSH(modules,
                 (struct export_module){query_int(row, 0), row_copy(row, 1, ""), row_copy(row, 2, ""),
                                        row_copy(row, 3, ""), query_int(row, 4)});
    VEC_SORT_BY(modules, rank_of, NULL);
    return query_error(row);
}

static bool is_named(const struct export_module *module, char *name, bool is_exact)
{
    if (is_exact)
        return strcmp(module->path, name) == 0 || strcmp(module->name, name) == 0 ||
               strcmp(module->build_id, name) == 0;
    return pattern_matches_module(&(struct pattern){.module = name}, module->path);
}

/* An empty list if none matches. Exact matches hide the others. */
static index_vec find_named(const export_modules *modules, const char *wanted)
{
    AUTO_FREE char *name = text_copy(wanted + (*wanted == '@'));
    AUTO_FREE char *resolved = strchr(name, '/') ? realpath(name, NULL) : NULL;
    index_vec found = {0};
    for (int is_exact = 1; is_exact >= 0 && !found.count; is_exact--)
        VEC_EACH (module, modules)
            if (is_file(module) &&
                (is_named(module, name, is_exact) || (resolved && is_named(module, resolved, true))))
                VEC_PUSH(&found, (uint32_t)(module - modules->items));
    return found;
}

static struct error *no_such_module(const struct export *export, const export_modules *modules)
{
    const char *name = export->options.module;
    AUTO_GUESS struct guess guess = {.typed = name + (*name == '@')};
    VEC_EACH (module, modules) {
        if (!is_file(module))
            continue;
        const char *suffix = strstr(module->name, ".so");
        guess_offer(&guess, module->name, strlen(module->name));
        if (suffix)
            guess_offer(&guess, module->name, (size_t)(suffix - module->name));
    }
    AUTO_FREE char *aside = suggestion_aside(&guess);
    return error_new("session %" PRId64
                     " has no executable or library '%s'%s; the SQL view 'modules' lists them",
                     export->profile.session.id, name, aside);
}

static struct error *put_named_first(const struct export *export, export_modules *modules)
{
    const char *name = export->options.module;
    AUTO_VEC index_vec found = find_named(modules, name);
    if (!found.count)
        return no_such_module(export, modules);
    struct export_module chosen = modules->items[found.items[0]];
    if (found.count > 1)
        return error_new(
            "--module '%s' is ambiguous: %s, %s%s; give a whole path, or a build id from the SQL "
            "view 'modules'",
            name, chosen.path, modules->items[found.items[1]].path, found.count > 2 ? ", …" : "");
    modules->items[found.items[0]] = modules->items[0];
    modules->items[0] = chosen;
    return NULL;
}

struct error *export_modules_choose(struct export *export, export_modules *modules)
{
    TRY(export_modules_load(export, modules));
    if (export->options.module)
        return put_named_first(export, modules);
    if (!modules->count || !is_file(&modules->items[0]))
        return error_new("session %" PRId64 " has seen no executable or library", export->profile.session.id);
    export_warn(export, "this is for %s; --module picks another", modules->items[0].path);
    return NULL;
}

void export_modules_free(export_modules *modules)
{
    VEC_EACH (module, modules) {
        free(module->name);
        free(module->path);
        free(module->build_id);
    }
    VEC_FREE(modules);
}
