/* The table of event totals, which is all that a session from stat has. */
#include "report/counters.h"

#include "report/diff/figures.h"
#include "report/text/text.h"

#include <math.h>

/* Student's t at 95%, from above. */
static double reach(int64_t runs)
{
    double freedom = (double)runs - 1;
    return 1.96 + 2.4 / freedom + 8.4 / (freedom * freedom);
}

/* Of the mean. One run has none that is known. */
static double counter_error(const struct profile_counter *counter)
{
    return counter->runs > 1 ? reach(counter->runs) * counter->deviation / sqrt((double)counter->runs)
                             : (double)NAN;
}

static const char *counter_verdict(const struct diff *diff, double before, double after, double error)
{
    if (isnan(after - before) || after == before)
        return after == before ? "same" : "unknown";
    double noise = isnan(error) ? diff->options->allowance * fmin(before, after) : error;
    return fabs(after - before) <= noise ? "noise" : after > before ? "more" : "less";
}

static void put_counter(struct sheet sheet, const struct diff *diff, const struct profile_counter *base,
                        const struct profile_counter *newer)
{
    AUTO_FREE char *before = counter_show_value(base);
    AUTO_FREE char *after = counter_show_value(newer);
    double error = hypot(counter_error(base), counter_error(newer));
    sheet_text(sheet, TABLE_FIELD("base"), COLUMN_FIGURE, before);
    sheet_text(sheet, TABLE_FIELD("new"), COLUMN_FIGURE, after);
    sheet_text(sheet, TABLE_FIELD("by"), COLUMN_FIGURE, figure_of_growth(base->value, newer->value).text);
    sheet_real(sheet, DATA_FIELD("base_value"), units_real, base->value);
    sheet_real(sheet, DATA_FIELD("new_value"), units_real, newer->value);
    sheet_real(sheet, DATA_FIELD("change"), units_real, newer->value - base->value);
    sheet_real(sheet, DATA_FIELD("change_error"), units_real, error);
    sheet_text(sheet, DATA_FIELD("unit"), COLUMN_PLAIN, newer->unit);
    sheet_text(sheet, FIELD("verdict", "verdict"), COLUMN_PLAIN,
               counter_verdict(diff, base->value, newer->value, error));
    sheet_text(sheet, FIELD("event", "event"), COLUMN_PLAIN, newer->name);
}

void diff_print_counters(const struct diff *diff, struct diff_layout layout, FILE *out)
{
    struct sheet sheet = sheet_begin(layout.format, out);
    const struct profile_counter nothing = {.name = ""};
    put_counter(sheet, diff, &nothing, &nothing);
    sheet.naming = false;
    size_t shown = 0;
    VEC_EACH (base, &diff->sides[BASE].profile.counters)
        VEC_EACH (newer, &diff->sides[NEWER].profile.counters)
            if (strcmp(base->name, newer->name) == 0 && (shown++ < layout.rows || !layout.rows))
                put_counter(sheet, diff, base, newer);
    table_end(sheet.table);
    if (layout.format == FORMAT_TABLE)
        text_print_wrapped(
            out, "",
            shown ? "Noise is by the spread of the runs, or where a session has only one, by --noise."
                  : "The sessions have no event total in common.");
}
