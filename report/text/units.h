/* Numbers as people read them. A figure is returned by value, so `units_count(n).text` can be an argument. */
#pragma once

#include <stdint.h>

struct figure {
    char text[48];
};

/* 1,234,567 */
struct figure units_count(int64_t count);
/* Three significant digits: 12.3 ns, 456 µs, 1.20 s */
struct figure units_duration(double ns);
/* Three significant digits: 0.0123, 45.6, 789k, 1.20M */
struct figure units_amount(double amount);
/* Three significant digits, and no prefix: 0.987, 1.00, 3,400 */
struct figure units_ratio(double ratio);
/* A bound, with two digits at most: 3 ms, 0.015, 1.2e-06 */
struct figure units_roughly(double value, struct figure (*show)(double));
/* A fraction of 1, as 12.3%. What is not zero never shows as 0.0%. */
struct figure units_share(double fraction);
/* A fraction of 1, as ±12%. NAN is an empty text. */
struct figure units_error(double fraction);
/* All the whole digits, and enough of the others to make six. */
struct figure units_real(double value);

/* The ending of a regular noun after this count. */
static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
