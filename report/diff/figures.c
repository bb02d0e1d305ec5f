#include "report/diff/figures.h"

#include <math.h>

static struct figure marked(const char *mark, const char *sign, struct figure figure)
{
    struct figure result;
    snprintf(result.text, sizeof result.text, "%.3s%.2s%.40s", mark, sign, figure.text);
    return result;
}

struct figure figure_of_change(double change, figure_maker *show, bool is_noise)
{
    if (!isfinite(change) || change == 0)
        return change == 0 ? (struct figure){"0"} : (struct figure){"-"};
    return marked(is_noise ? NOISE_MARK : "", change > 0 ? "+" : "-", show(fabs(change)));
}

struct figure figure_of_growth(double before, double after)
{
    if (!(before > 0) || isnan(after) || after == before)
        return (struct figure){""};
    if (after >= 10 * before)
        return marked("×", "", units_ratio(after / before));
    return marked("", after > before ? "+" : "-", units_share(fabs(after / before - 1)));
}

struct figure figure_of_count(const struct side *side, struct count count)
{
    if (!count.is_exact && !count.calls)
        return (struct figure){"-"};
    return marked(count.is_exact ? "" : "≥", "",
                  side->per.name ? units_amount((double)count.calls / side_divisor(side))
                                 : units_count(count.calls));
}

static double count_divided(const struct side *side, struct count count)
{
    return known_if(count.is_exact, (double)count.calls / side_divisor(side));
}

void diff_put_counts(struct sheet sheet, const struct diff *diff, struct count base, struct count newer)
{
    const struct side *sides = diff->sides;
    double before = count_divided(&sides[BASE], base), after = count_divided(&sides[NEWER], newer);
    sheet_text(sheet, TABLE_FIELD("base calls"), COLUMN_FIGURE, figure_of_count(&sides[BASE], base).text);
    sheet_text(sheet, TABLE_FIELD("new calls"), COLUMN_FIGURE, figure_of_count(&sides[NEWER], newer).text);
    sheet_text(sheet, OPTIONAL_FIELD("by", NULL), COLUMN_FIGURE, figure_of_growth(before, after).text);
    sheet_int(sheet, DATA_FIELD("base_calls"), COLUMN_COUNT, base.is_exact, base.calls);
    sheet_int(sheet, DATA_FIELD("new_calls"), COLUMN_COUNT, newer.is_exact, newer.calls);
    sheet_int(sheet, DATA_FIELD("base_calls_at_least"), COLUMN_COUNT, true, base.calls);
    sheet_int(sheet, DATA_FIELD("new_calls_at_least"), COLUMN_COUNT, true, newer.calls);
    if (sides[BASE].per.name)
        sheet_real(sheet, DATA_FIELD("calls_change"), units_real, after - before);
    else
        sheet_int(sheet, DATA_FIELD("calls_change"), COLUMN_COUNT, !isnan(after - before),
                  newer.calls - base.calls);
    sheet_real(sheet, DATA_FIELD("calls_ratio"), units_real, after / before);
}

size_t diff_rows_shown(struct diff_layout layout, size_t count, size_t usual)
{
    if (layout.has_rows || layout.format != FORMAT_TABLE)
        return rows_shown(count, layout.rows);
    return usual < count ? usual : count;
}
