/* Blocked time, by the function that waited and the reason. */
#include "base/map.h"
#include "report/diff/figures.h"
#include "report/text/text.h"

#include <math.h>

#define USUAL_WAITS 10

static struct wait_change *wait_change_for(struct diff *diff, struct map *places,
                                           const struct side_wait *wait)
{
    size_t pair = wait->function ? wait->function->pair : 0;
    union map_value *place = map_put(places, hash_bytes(pair, wait->reason, strlen(wait->reason)));
    if (!place->number) {
        const struct change *waiter = pair ? &diff->changes.items[pair - 1] : NULL;
        VEC_PUSH(&diff->waits, (struct wait_change){.waiter = waiter, .reason = wait->reason});
        place->number = diff->waits.count;
    }
    return &diff->waits.items[place->number - 1];
}

static bool is_picked(const struct diff *diff, const struct side_wait *wait)
{
    return wait->function ? diff->changes.items[wait->function->pair - 1].is_picked
                          : !diff->options->includes.count;
}

static double change_of(const struct wait_change *wait)
{
    return wait->ns[NEWER] - wait->ns[BASE];
}

static int compare_waits(const void *first, const void *second)
{
    const struct wait_change *a = first, *b = second;
    int by_size = COMPARE(fabs(change_of(b)), fabs(change_of(a)));
    if (by_size)
        return by_size;
    return a->waiter != b->waiter ? COMPARE(a->waiter, b->waiter) : strcmp(a->reason, b->reason);
}

void diff_compare_waits(struct diff *diff)
{
    CLEANUP(map_free) struct map places = {0};
    for (int side = 0; side < SIDES; side++) {
        VEC_EACH (wait, &diff->sides[side].waits) {
            if (!is_picked(diff, wait))
                continue;
            struct wait_change *change = wait_change_for(diff, &places, wait);
            change->ns[side] += wait->ns / side_divisor(&diff->sides[side]);
            change->waits[side] = saturated_sum(change->waits[side], wait->count);
        }
    }
    VEC_SORT(&diff->waits, compare_waits);
}

static bool is_noise(const struct diff *diff, const struct wait_change *wait)
{
    return fabs(change_of(wait)) <= diff->options->allowance * fmin(wait->ns[BASE], wait->ns[NEWER]);
}

static const char *wait_verdict(const struct diff *diff, const struct wait_change *wait)
{
    if (is_noise(diff, wait))
        return change_of(wait) == 0 ? "same" : "noise";
    return change_of(wait) > 0 ? "more time" : "less time";
}

static void put_wait(struct sheet sheet, const struct diff *diff, const struct wait_change *wait)
{
    static const char *const headings[] = {"base waits", "new waits"};
    static const char *const counts[] = {"base_waits", "new_waits"};
    static const char *const times[] = {"base_blocked_ns", "new_blocked_ns"};
    sheet_real(sheet, TABLE_FIELD("blocked"), units_duration, wait->ns[BASE]);
    sheet_text(sheet, TABLE_FIELD("change"), COLUMN_FIGURE,
               figure_of_change(change_of(wait), units_duration, is_noise(diff, wait)).text);
    sheet_text(sheet, OPTIONAL_FIELD("by", NULL), COLUMN_FIGURE,
               figure_of_growth(wait->ns[BASE], wait->ns[NEWER]).text);
    sheet_whole(sheet, DATA_FIELD("blocked_ns_change"), units_duration, change_of(wait));
    for (int index = 0; index < SIDES; index++) {
        const struct side *side = &diff->sides[index];
        struct count count = {wait->waits[index], !side->profile.session.off_cpu_by_timer};
        sheet_text(sheet, OPTIONAL_FIELD(headings[index], NULL), COLUMN_FIGURE,
                   figure_of_count(side, count).text);
        sheet_int(sheet, DATA_FIELD(counts[index]), COLUMN_COUNT, true, count.calls);
        sheet_whole(sheet, DATA_FIELD(times[index]), units_duration, wait->ns[index] * side_divisor(side));
    }
    sheet_text(sheet, FIELD("verdict", "verdict"), COLUMN_PLAIN, wait_verdict(diff, wait));
    sheet_text(sheet, FIELD("reason", "reason"), COLUMN_PLAIN, wait->reason);
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, wait->waiter ? wait->waiter->name : NULL);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN,
               wait->waiter ? wait->waiter->module : NULL);
}

void diff_print_waits(const struct diff *diff, struct diff_layout layout, FILE *out)
{
    if (layout.format == FORMAT_TABLE && !diff->waits.count) {
        text_print_wrapped(out, "", "No wait was seen in either session.");
        return;
    }
    size_t shown = diff_rows_shown(layout, diff->waits.count, USUAL_WAITS);
    struct sheet sheet = sheet_begin(layout.format, out);
    put_wait(sheet, diff, &(struct wait_change){0});
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_wait(sheet, diff, &diff->waits.items[i]);
    table_end(sheet.table);
    if (layout.format == FORMAT_TABLE)
        sheet_print_rest(diff->waits.count - shown, "place", 0, out);
}
