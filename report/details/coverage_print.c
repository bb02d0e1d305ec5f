#include "report/details/coverage.h"
#include "report/table/sheet.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

/* The functions of one module, or of one of its files. */
struct tally {
    const struct covered *first; /* NULL for the sum of all */
    int64_t fates[FATE_COUNT];
};

typedef VEC(struct tally) tally_vec;

struct printer {
    const struct coverage *coverage;
    size_t rows;
    FILE *out;
    struct tally all;
    bool lists_libraries;
};

/* After an attach, a function may have run before, or been running all along without a sample. */
static const char *never(const struct coverage *coverage)
{
    return coverage->profile->session.attached ? "not called" : "never ran";
}

static bool is_listed(const struct printer *printer, const struct covered *function)
{
    return printer->lists_libraries || function->origin != ORIGIN_SYSTEM_LIBRARY;
}

static bool have_same_file(const struct covered *a, const struct covered *b)
{
    return a->file && b->file ? strcmp(a->file, b->file) == 0 : a->file == b->file;
}

static tally_vec tallies_of(const struct printer *printer, bool by_file)
{
    tally_vec tallies = {0};
    VEC_EACH (function, &printer->coverage->functions) {
        if (by_file && !is_listed(printer, function))
            continue;
        const struct covered *last = tallies.count ? tallies.items[tallies.count - 1].first : NULL;
        if (!last || last->module_id != function->module_id || (by_file && !have_same_file(last, function)))
            VEC_PUSH(&tallies, (struct tally){.first = function});
        tallies.items[tallies.count - 1].fates[function->fate]++;
    }
    return tallies;
}

static void put_tally(struct sheet sheet, const struct printer *printer, const struct tally *tally,
                      bool by_file)
{
    const int64_t *fates = tally->fates, *all = printer->all.fates;
    const struct covered *first = tally->first;
    sheet_real(sheet, TABLE_FIELD("covered"), units_share,
               (double)fates[FATE_RAN] / (double)(fates[FATE_RAN] + fates[FATE_NEVER]));
    sheet_int(sheet, TABLE_FIELD("ran"), COLUMN_COUNT, true, fates[FATE_RAN]);
    sheet_int(sheet, TABLE_FIELD(never(printer->coverage)), COLUMN_COUNT, true, fates[FATE_NEVER]);
    sheet_int(sheet, TABLE_FIELD(all[FATE_INLINED] ? "inlined" : NULL), COLUMN_COUNT, true,
              fates[FATE_INLINED]);
    sheet_int(sheet, TABLE_FIELD(all[FATE_UNWATCHED] ? "unwatched" : NULL), COLUMN_COUNT, true,
              fates[FATE_UNWATCHED]);
    sheet_text(sheet, TABLE_FIELD(by_file ? "file" : NULL), COLUMN_PATH,
               first && first->file ? first->file : "[no debug info]");
    sheet_text(sheet, (struct field){"module", NULL, by_file}, COLUMN_PLAIN, first ? first->module : "[all]");
}

static void print_tallies(const struct printer *printer, const tally_vec *tallies, bool by_file)
{
    struct sheet sheet = sheet_begin(FORMAT_TABLE, printer->out);
    size_t shown = rows_shown(tallies->count, printer->rows);
    put_tally(sheet, printer, &printer->all, by_file);
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_tally(sheet, printer, &tallies->items[i], by_file);
    if (!by_file && tallies->count > 1)
        put_tally(sheet, printer, &printer->all, false);
    table_end(sheet.table);
    sheet_print_rest(tallies->count - shown, by_file ? "file" : "module", 0, printer->out);
}

/* Within a module, the file that misses most comes first. */
static int compare_files(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    if (a->first->module_id == b->first->module_id && a->first->file && b->first->file &&
        a->fates[FATE_NEVER] != b->fates[FATE_NEVER])
        return COMPARE(b->fates[FATE_NEVER], a->fates[FATE_NEVER]);
    return COMPARE(a->first, b->first);
}

static void print_files(const struct printer *printer)
{
    AUTO_VEC tally_vec files = tallies_of(printer, true);
    bool has_names = false;
    VEC_EACH (file, &files)
        has_names |= file->first->file != NULL;
    if (!has_names)
        return;
    VEC_SORT(&files, compare_files);
    fputc('\n', printer->out);
    print_tallies(printer, &files, true);
}

static void put_missed(struct sheet sheet, const struct printer *printer, const struct covered *function,
                       bool has_places)
{
    AUTO_FREE char *place =
        function->file ? text_format("%s:%" PRId64, function->file, function->line) : text_copy("");
    sheet_text(sheet, TABLE_FIELD(never(printer->coverage)), COLUMN_NAME, function->name);
    sheet_text(sheet, TABLE_FIELD(has_places ? "source" : NULL), COLUMN_PATH, place);
    sheet_text(sheet, OPTIONAL_FIELD("module", NULL), COLUMN_PLAIN, function->module);
}

/* Returns whether one of them lacks debug info. */
static bool print_missed(const struct printer *printer)
{
    AUTO_VEC VEC(const struct covered *) missed = {0};
    VEC_EACH (function, &printer->coverage->functions)
        if (function->fate == FATE_NEVER && is_listed(printer, function))
            VEC_PUSH(&missed, function);
    if (!missed.count)
        return false;
    size_t shown = rows_shown(missed.count, printer->rows), placed = 0;
    for (size_t i = 0; i < shown; i++)
        placed += missed.items[i]->file != NULL;
    fputc('\n', printer->out);
    struct sheet sheet = sheet_begin(FORMAT_TABLE, printer->out);
    put_missed(sheet, printer, missed.items[0], placed);
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_missed(sheet, printer, missed.items[i], placed);
    table_end(sheet.table);
    sheet_print_rest(missed.count - shown, "function", 0, printer->out);
    return placed < shown;
}

static void print_for_people(struct printer *printer)
{
    bool has_own = false, has_libraries = false;
    VEC_EACH (function, &printer->coverage->functions) {
        bool is_library = function->origin == ORIGIN_SYSTEM_LIBRARY;
        printer->all.fates[function->fate]++;
        has_own |= !is_library && (!function->why_uncounted || function->calls > 0);
        has_libraries |= is_library && function->fate == FATE_NEVER;
    }
    printer->lists_libraries = printer->coverage->is_narrowed || !has_own;
    AUTO_VEC tally_vec modules = tallies_of(printer, false);
    print_tallies(printer, &modules, false);
    print_files(printer);
    bool lacks_debug_info = print_missed(printer);
    const struct key_line key[] = {
        {true, "covered: ", "the share of functions that ran, among those for which that is known"},
        {printer->coverage->profile->session.attached, "not called: ",
         "during the recording. It may have run before, or have been in progress on no sampled stack"},
        {printer->all.fates[FATE_INLINED] > 0,
         "inlined: ", "never called, but an inlined copy or a clone of it may have run"},
        {printer->all.fates[FATE_UNWATCHED] > 0, "unwatched: ", "not watched throughout, so it may have run"},
        {lacks_debug_info, "", "Without debug info, inlined copies of a function cannot be seen."},
        {has_libraries && !printer->lists_libraries, "",
         "System libraries are only summed. To list one, name it, as in --coverage @libc."},
    };
    sheet_print_key(key, COUNT_OF(key), printer->out);
}

static void put_data(struct sheet sheet, const struct coverage *coverage, const struct covered *function)
{
    const char *const statuses[] = {
        [FATE_RAN] = "ran",
        [FATE_NEVER] = coverage->profile->session.attached ? "not_called" : "never_ran",
        [FATE_INLINED] = "inlined",
        [FATE_UNWATCHED] = "unwatched",
    };
    sheet_text(sheet, DATA_FIELD("function"), COLUMN_PLAIN, function->name);
    sheet_text(sheet, DATA_FIELD("module"), COLUMN_PLAIN, function->module);
    sheet_text(sheet, DATA_FIELD("file"), COLUMN_PLAIN, function->file);
    sheet_int(sheet, DATA_FIELD("line"), COLUMN_PLAIN, function->line > 0, function->line);
    sheet_text(sheet, DATA_FIELD("status"), COLUMN_PLAIN, statuses[function->fate]);
    sheet_int(sheet, DATA_FIELD("calls"), COLUMN_PLAIN, !function->why_uncounted, function->calls);
    sheet_int(sheet, DATA_FIELD("calls_at_least"), COLUMN_PLAIN, true, function->calls);
    sheet_whole(sheet, DATA_FIELD("first_hit_ns"), NULL, function->first_hit_ns);
    sheet_text(sheet, DATA_FIELD("why_uncounted"), COLUMN_PLAIN, function->why_uncounted);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, true, function->id);
}

void coverage_print(const struct coverage *coverage, size_t rows, enum table_format format, FILE *out)
{
    if (format == FORMAT_TABLE) {
        print_for_people(&(struct printer){.coverage = coverage, .rows = rows, .out = out});
        return;
    }
    struct sheet sheet = sheet_begin(format, out);
    put_data(sheet, coverage, &(struct covered){0});
    sheet.naming = false;
    for (size_t i = 0; i < rows_shown(coverage->functions.count, rows); i++)
        put_data(sheet, coverage, &coverage->functions.items[i]);
    table_end(sheet.table);
}
