#include "report/stacks/breakdown.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <inttypes.h>

#define CALLED_BY " ← "
#define MOST_CALLERS_SHOWN 4
#define WIDEST_CALLER 40
#define WIDEST_COMMAND 60

struct printer {
    const struct breakdown *breakdown;
    const struct paths *paths;
    const struct metric *metric;
    struct sheet sheet;
};

static bool is_kept_whole(const struct printer *printer, const struct group *group)
{
    const struct metric *metric = printer->metric;
    if (!profile_event_is_filtered(metric->profile, metric->event))
        return true;
    const struct profile_function *function =
        profile_function_with(metric->profile, printer->paths->routines.items[group->routine].function_id);
    return function && !function->filtered && !metric->event->is_data_filtered;
}

static void put_per_call(const struct printer *printer, const struct group *group)
{
    const struct metric *metric = printer->metric;
    bool is_known = group->self.count > 0 && is_kept_whole(printer, group);
    sheet_real(printer->sheet, FIELD("self/call", metric->is_time ? "self_ns_per_call" : "self_per_call"),
               metric->is_time ? units_duration : units_amount,
               known_if(is_known, group->self.amount / group->calls));
    double error = measure_error((struct measure){.samples = group->self.count});
    sheet_text(printer->sheet, TABLE_FIELD("error"), COLUMN_FIGURE, units_error(error).text);
}

static void put_figures(const struct printer *printer, const struct group *group)
{
    const struct breakdown *breakdown = printer->breakdown;
    const struct metric *metric = printer->metric;
    struct sheet sheet = printer->sheet;
    if (metric->event || metric->is_off_cpu) {
        metric_put_share(sheet, metric, group->self.amount, printer->paths->whole.amount);
        metric_put_amount(sheet, metric, metric->is_off_cpu ? "total" : "self", group->self);
        if (breakdown->has_totals)
            metric_put_amount(sheet, metric, "total", group->total);
        metric_put_counts(sheet, metric, group->self, false);
    }
    if (breakdown->has_calls)
        metric_put_calls(sheet, metric, "calls", group->calls, NULL);
    if (breakdown->has_calls && metric->event && breakdown->grouping.place == PLACE_FUNCTION)
        put_per_call(printer, group);
}

static void put_owner(const struct printer *printer, const struct owner *owner)
{
    struct sheet sheet = printer->sheet;
    if (printer->metric->profile->session.parts)
        sheet_text(sheet, FIELD("part", "part"), COLUMN_PATH, owner->part);
    sheet_int(sheet, FIELD("pid", "pid"), COLUMN_PLAIN, owner != printer->paths->owners.items, owner->pid);
    if (printer->breakdown->grouping.owner == SPLIT_BY_THREAD) {
        sheet_int(sheet, FIELD("tid", "tid"), COLUMN_PLAIN, owner->tid != 0, owner->tid);
        sheet_text(sheet, TABLE_FIELD("thread"), COLUMN_PLAIN,
                   owner->calls_are_shared && !owner->tid ? "[all]" : owner->name);
        sheet_text(sheet, DATA_FIELD("thread"), COLUMN_PLAIN, owner->name);
        sheet_int(sheet, DATA_FIELD("thread_id"), COLUMN_PLAIN, owner->thread_id != 0, owner->thread_id);
    } else {
        AUTO_FREE char *command = shorten_end(owner->command, WIDEST_COMMAND);
        sheet_text(sheet, TABLE_FIELD("command"), COLUMN_PLAIN, command);
    }
    sheet_text(sheet, DATA_FIELD("command"), COLUMN_PLAIN, owner->command);
}

static void put_source(const struct printer *printer, const struct stored_frame *frame)
{
    bool is_instruction = printer->breakdown->grouping.place == PLACE_INSTRUCTION;
    if (is_instruction)
        sheet_int(printer->sheet, FIELD("address", "address"), COLUMN_ADDRESS, true, frame->address);
    const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;
    AUTO_FREE char *line = frame->file
                               ? text_format("%s:%" PRId64, slash ? slash + 1 : frame->file, frame->line)
                               : text_copy("-");
    sheet_text(printer->sheet, TABLE_FIELD("line"), COLUMN_PATH, line);
    sheet_text(printer->sheet, DATA_FIELD("file"), COLUMN_PLAIN, frame->file);
    sheet_int(printer->sheet, DATA_FIELD("line"), COLUMN_PLAIN, frame->line > 0, frame->line);
}

/* The waiter's own function, and the callers that all of the group's waits share. */
static char *spell_stack(const struct printer *printer, const struct group *group)
{
    bool is_brief = printer->sheet.for_people;
    char *stack = text_copy("");
    for (uint32_t i = 0; group->path; i++) {
        AUTO_FREE char *label =
            routine_label(printer->paths, path_routine(printer->paths, group->path, group->depth + i), false);
        AUTO_FREE char *name = shorten_label(label, is_brief ? WIDEST_CALLER : SIZE_MAX);
        bool is_main = is_brief && strcmp(label, "main") == 0;
        bool is_last = is_main || i == group->common_callers || (is_brief && i == MOST_CALLERS_SHOWN);
        bool goes_on = is_last && !is_main && (i < group->common_callers || group->callers_differ);
        text_append(&stack, "%s%s%s", i ? CALLED_BY : "", name, goes_on ? CALLED_BY "…" : "");
        if (is_last)
            break;
    }
    return stack;
}

static void put_function(const struct printer *printer, const struct group *group)
{
    const struct routine *routine = &printer->paths->routines.items[group->routine];
    struct sheet sheet = printer->sheet;
    bool is_wait = printer->metric->is_off_cpu;
    sheet_text(sheet, FIELD(is_wait ? NULL : "function", "function"), COLUMN_NAME, routine->name);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, routine->function_id != 0,
              routine->function_id);
    if (!is_wait)
        return;
    AUTO_FREE char *stack = spell_stack(printer, group);
    sheet_int(sheet, DATA_FIELD("inlined"), COLUMN_PLAIN, true, routine->kind == ROUTINE_INLINED);
    sheet_text(sheet, FIELD("function ← callers", "stack"), COLUMN_PLAIN, stack);
    sheet_text(sheet, DATA_FIELD("through"), COLUMN_PLAIN,
               group->wrapper ? printer->paths->routines.items[group->wrapper].name : NULL);
}

static void put_keys(const struct printer *printer, const struct group *group)
{
    const struct paths *paths = printer->paths;
    struct grouping grouping = printer->breakdown->grouping;
    if (grouping.owner)
        put_owner(printer, &paths->owners.items[group->owner]);
    if (grouping.by_reason)
        sheet_text(printer->sheet, FIELD("reason", "reason"), COLUMN_PLAIN,
                   paths->routines.items[group->reason].name);
    if (grouping.place >= PLACE_LINE)
        put_source(printer, &group->frame);
    if (grouping.place >= PLACE_FUNCTION)
        put_function(printer, group);
    const char *heading = printer->metric->is_off_cpu && grouping.place != PLACE_MODULE ? NULL : "module";
    if (grouping.place)
        sheet_text(printer->sheet, (struct field){heading, "module", grouping.place != PLACE_MODULE},
                   COLUMN_PLAIN, paths->routines.items[group->routine].module);
}

static void put_row(const struct printer *printer, const struct group *group)
{
    if (printer->sheet.for_people)
        put_figures(printer, group);
    put_keys(printer, group);
    if (!printer->sheet.for_people)
        put_figures(printer, group);
}

static void print_footer(const struct breakdown *breakdown, size_t shown, FILE *out)
{
    const struct metric *metric = breakdown->paths->metric;
    double rest = 0;
    for (size_t i = shown; i < breakdown->groups.count; i++)
        rest += breakdown->groups.items[i].self.amount;
    sheet_print_rest(breakdown->groups.count - shown, "row", rest / breakdown->paths->whole.amount, out);
    enum place_kind place = breakdown->grouping.place;
    bool shows_waiters = metric->is_off_cpu && place >= PLACE_FUNCTION,
         has_stacks = metric->profile->session.stacks;
    const struct key_line key[] = {
        {breakdown->has_calls && place < PLACE_FUNCTION, "calls: ", "to the functions that were counted"},
        {shows_waiters && !has_stacks,
         "function: ", "the innermost one; record without --stacks none to see its callers"},
        {shows_waiters && has_stacks, "function: ",
         "the innermost one outside libc and the language's runtime; --inverted shows whole stacks"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}

void breakdown_print(const struct breakdown *breakdown, size_t rows, enum table_format format, FILE *out)
{
    const struct metric *metric = breakdown->paths->metric;
    struct printer printer = {breakdown, breakdown->paths, metric, sheet_begin(format, out)};
    size_t count = breakdown->groups.count, shown = rows_shown(count, rows);
    if (format == FORMAT_TABLE && metric->event && (!metric->is_time || !metric->event->is_time_base)) {
        AUTO_FREE char *whole = metric_describe(metric, breakdown->paths->whole.amount);
        AUTO_FREE char *caption =
            text_format("%s%s%s in all, as estimated from samples", whole, metric->is_time ? " of " : "",
                        metric->is_time ? metric->event->name : "");
        text_print_wrapped(out, "", caption);
        fputc('\n', out);
    }
    put_row(&printer, &(struct group){0});
    printer.sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_row(&printer, &breakdown->groups.items[i]);
    table_end(printer.sheet.table);
    if (format == FORMAT_TABLE)
        print_footer(breakdown, shown, out);
}
