#include "base/duration.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool duration_parse(const char *text, uint64_t *ns)
{
    static const struct {
        const char *suffix;
        uint64_t ns;
    } units[] = {{"", NS_PER_SECOND}, {"s", NS_PER_SECOND},      {"ms", NS_PER_MS},
                 {"us", NS_PER_US},   {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND}};
    if ((!isdigit((unsigned char)*text) && *text != '.') || strpbrk(text, "xX"))
        return false;
    char *end = NULL;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double total = number * (double)units[i].ns;
        if (strcmp(end, units[i].suffix) == 0 && total >= 1 && total < 1e18) {
            *ns = (uint64_t)llround(total);
            return true;
        }
    }
    return false;
}
