/* An lcov tracefile, of the functions whose blocks were counted.
 *
 * The format has no way to say "unknown", and its readers paint a 0 red. So a 0 is left out wherever the code
 * may have run unseen: at the lines that it shares with a function that ran without being counted. */
#include "report/binaries.h"
#include "report/export/formats.h"
#include "report/export/module.h"
#include "report/shorten.h"
#include "report/text.h"
#include "store/excerpts.h"

#include <inttypes.h>

#define MOST_NAMED 10
#define WIDEST_NAME 80

/* In the order of a record. */
enum item_kind {
    ITEM_FUNCTION,
    ITEM_BRANCH,
    ITEM_LINE,
};

struct item {
    const char *file, *symbol;
    enum item_kind kind;
    int64_t line, count;
    int64_t jump, way; /* the numbers of a branch, within its line and its jump */
    bool was_reached;
};

struct lcov {
    struct export *export;
    int64_t module_id; /* 0: all */
    struct map texts;
    struct map unseen; /* the lines of code that ran uncounted, by line_key() */
    struct binaries binaries;
    VEC(struct item) items; /* by file and kind */
    int64_t doubtful_lines;
};

static void lcov_free(struct lcov *lcov)
{
    MAP_EACH (entry, &lcov->texts)
        free(entry->value.pointer);
    map_free(&lcov->texts);
    map_free(&lcov->unseen);
    binaries_free(&lcov->binaries);
    VEC_FREE(&lcov->items);
}

static uint64_t line_key(const char *file, int64_t line)
{
    return hash_bytes((uint64_t)line, file, strlen(file));
}

static struct error *open_query(struct lcov *lcov, const char *name, struct query **query)
{
    TRY(export_query(lcov->export, name, query));
    query_restart_with(*query, lcov->module_id);
    return NULL;
}

/* Code that is neither in the session nor on disk has no lines to tell. */
static struct error *note_unseen(struct lcov *lcov, struct query *row)
{
    AUTO_EXCERPT struct excerpt excerpt = {0};
    elf_addr entry = ELF_ADDR((uint64_t)query_int(row, 3));
    TRY(store_read_excerpt(lcov->export->store, query_int(row, 0), &excerpt));
    AUTO_ERROR struct error *absence =
        excerpt.parts.count
            ? NULL
            : binaries_excerpt(&lcov->binaries, query_text(row, 1), query_text(row, 2), &entry, &excerpt);
    VEC_EACH (each, &excerpt.rows)
        if (each->place.file)
            map_put(&lcov->unseen,
                    line_key(excerpt.files.items[each->place.file - 1].path, each->place.line));
    return NULL;
}

static struct error *find_unseen(struct lcov *lcov)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(open_query(lcov, "lcov_unseen", &row));
    while (query_next(row))
        TRY(note_unseen(lcov, row));
    return query_error(row);
}

static struct item item_of(struct lcov *lcov, struct query *row)
{
    return (struct item){.file = map_keep_text(&lcov->texts, query_text(row, 0)),
                         .kind = (enum item_kind)query_int(row, 1),
                         .line = query_int(row, 2),
                         .symbol = query_text(row, 3) ? map_keep_text(&lcov->texts, query_text(row, 3)) : "?",
                         .jump = query_int(row, 4),
                         .way = query_int(row, 5),
                         .count = query_int(row, 6),
                         .was_reached = query_int(row, 7)};
}

static struct error *load_items(struct lcov *lcov)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(open_query(lcov, "lcov_items", &row));
    while (query_next(row)) {
        struct item item = item_of(lcov, row);
        bool is_doubtful = map_find(&lcov->unseen, line_key(item.file, item.line)) != NULL;
        lcov->doubtful_lines += is_doubtful && item.kind == ITEM_LINE;
        if (item.was_reached || !is_doubtful)
            VEC_PUSH(&lcov->items, item);
    }
    return query_error(row);
}

static struct error *warn_of_refused(struct lcov *lcov)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(open_query(lcov, "lcov_refused", &row));
    int64_t count = 0;
    while (query_next(row)) {
        AUTO_FREE char *name = shorten_name(query_text(row, 0), WIDEST_NAME);
        if (++count <= MOST_NAMED)
            export_warn(lcov->export, "%s is left out, as it has no blocks: %s", name, query_text(row, 1));
    }
    if (count > MOST_NAMED)
        export_warn(lcov->export, "so are %s more: see why_no_blocks in the SQL view 'profile'",
                    units_count(count - MOST_NAMED).text);
    return query_error(row);
}

static void warn_of_doubts(struct lcov *lcov)
{
    if (lcov->doubtful_lines)
        export_warn(lcov->export,
                    "lines that also have code which ran uncounted may be too low, and are left out where "
                    "they are 0: %s",
                    units_count(lcov->doubtful_lines).text);
    if (lcov->export->profile.session.attached)
        export_warn(lcov->export, "calls that were in progress when the recording began are not counted");
}

/* A comma would end the name. */
static char *spell_symbol(const char *symbol)
{
    char *name = text_harmless(symbol);
    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = ';';
    return name;
}

static void write_item(const struct item *item, FILE *out)
{
    AUTO_FREE char *name = spell_symbol(item->symbol);
    if (item->kind == ITEM_FUNCTION)
        fprintf(out, "FN:%" PRId64 ",%s\nFNDA:%" PRId64 ",%s\n", item->line, name, item->count, name);
    else if (item->kind == ITEM_LINE)
        fprintf(out, "DA:%" PRId64 ",%" PRId64 "\n", item->line, item->count);
    else if (item->was_reached)
        fprintf(out, "BRDA:%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "\n", item->line, item->jump,
                item->way, item->count);
    else
        fprintf(out, "BRDA:%" PRId64 ",%" PRId64 ",%" PRId64 ",-\n", item->line, item->jump, item->way);
}

static void write_record(const struct item *item, const struct item *end, FILE *out)
{
    static const char *const totals[] = {[ITEM_FUNCTION] = "FN", [ITEM_BRANCH] = "BR", [ITEM_LINE] = "L"};
    AUTO_FREE char *path = text_harmless(item->file);
    fprintf(out, "TN:\nSF:%s\n", path);
    for (enum item_kind kind = ITEM_FUNCTION; kind <= ITEM_LINE; kind++) {
        size_t found = 0, hit = 0;
        for (; item != end && item->kind == kind; item++, found++) {
            write_item(item, out);
            hit += item->count > 0;
        }
        fprintf(out, "%sF:%zu\n%sH:%zu\n", totals[kind], found, totals[kind], hit);
    }
    fputs("end_of_record\n", out);
}

static struct error *explain_emptiness(const struct export *export)
{
    const struct summary_line *last = &export->header.items[export->header.count - 1];
    bool has_reason = strcmp(last->topic, EXPORT_TOPIC) == 0;
    return error_new("lcov needs counts of source lines, and session %" PRId64 " has none%s; %s",
                     export->profile.session.id, export->options.module ? " in that module" : "",
                     has_reason ? last->text : "build with -g, and record with --blocks @MODULE");
}

struct error *lcov_write(struct export *export, FILE *out)
{
    CLEANUP(lcov_free) struct lcov lcov = {.export = export};
    AUTO_MODULES export_modules modules = {0};
    if (export->options.module)
        TRY(export_modules_choose(export, &modules));
    lcov.module_id = modules.count ? modules.items[0].id : 0;
    TRY(find_unseen(&lcov));
    TRY(load_items(&lcov));
    TRY(warn_of_refused(&lcov));
    export_end_reading(export);
    if (!lcov.items.count)
        return explain_emptiness(export);
    export_mute_sampling(export);
    warn_of_doubts(&lcov);
    const struct item *end = lcov.items.items + lcov.items.count;
    for (const struct item *first = lcov.items.items, *next = first; first != end; first = next) {
        while (next != end && strcmp(next->file, first->file) == 0)
            next++;
        if (next[-1].kind == ITEM_LINE)
            write_record(first, next, out);
    }
    return NULL;
}
