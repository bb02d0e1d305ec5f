#include "report/text/units.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static PRINTF_LIKE(1, 2) struct figure figure_format(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

struct figure units_count(int64_t count)
{
    struct figure digits = figure_format("%" PRId64, count);
    struct figure grouped = {0};
    char *to = grouped.text;
    for (const char *from = digits.text; *from; from++) {
        *to++ = *from;
        if (*from != '-' && from[1] && strlen(from + 1) % 3 == 0)
            *to++ = ',';
    }
    return grouped;
}

/* Each of the units is a thousand times the one before. */
static struct figure scale(double value, const char *const *units, size_t count)
{
    size_t unit = 0;
    for (; unit + 1 < count && fabs(value) >= 999.5; unit++)
        value /= 1000;
    double size = fabs(value);
    if (size == 0 || !(size >= 1e-4 && size < 1e15))
        return figure_format("%.3g%s", value, units[unit]);
    int decimals = 0;
    for (; size < 99.95; decimals++)
        size *= 10;
    return figure_format("%.*f%s", decimals, value, units[unit]);
}

struct figure units_duration(double ns)
{
    static const char *const units[] = {" ns", " µs", " ms", " s"};
    return scale(ns, units, COUNT_OF(units));
}

struct figure units_amount(double amount)
{
    static const char *const units[] = {"", "k", "M", "G", "T"};
    if (fabs(amount) < 1000 && amount == floor(amount))
        return figure_format("%.0f", amount);
    return scale(amount, units, COUNT_OF(units));
}

struct figure units_ratio(double ratio)
{
    static const char *const units[] = {""};
    return fabs(ratio) >= 999.5 && fabs(ratio) < 9e18 ? units_count(llround(ratio))
                                                      : scale(ratio, units, COUNT_OF(units));
}

struct figure units_roughly(double value, struct figure (*show)(double))
{
    struct figure figure = show(strtod(figure_format("%.1e", value).text, NULL));
    char *end = figure.text + strspn(figure.text, "0123456789."), *last = end;
    if (!memchr(figure.text, '.', (size_t)(end - figure.text)))
        return figure;
    while (last[-1] == '0')
        last--;
    memmove(last - (last[-1] == '.'), end, strlen(end) + 1);
    return figure;
}

struct figure units_share(double fraction)
{
    if (fraction > 0 && fraction < 0.0005)
        return figure_format("<0.1%%");
    return figure_format("%.1f%%", 100 * fraction);
}

struct figure units_error(double fraction)
{
    return isnan(fraction) ? (struct figure){""}
                           : figure_format("±%.*f%%", fraction < 0.0095, 100 * fraction);
}

struct figure units_real(double value)
{
    return figure_format(fabs(value) >= 1e5 && fabs(value) < 1e18 ? "%.0f" : "%.6g", value);
}
