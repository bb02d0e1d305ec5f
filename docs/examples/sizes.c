/* A histogram of the first argument, and its sum: the sizes that malloc is asked for.
 *
 *     tripline record --hook malloc@libc=sizes.so -- ./app */
#include <tripline_hook.h>

/* Padded, so that they sort by size. */
static const char *const RANGES[] = {
    "up to     16", "up to     64", "up to    256", "up to  1,024",
    "up to  4,096", "up to 16,384", "up to 65,536", "up to any size",
};
#define LAST_RANGE (sizeof RANGES / sizeof RANGES[0] - 1)

void tripline_entry(struct tripline_point *point, const struct tripline_registers *registers)
{
    uint64_t size = registers->rdi;
    unsigned range = 0;
    while (range < LAST_RANGE && size > (uint64_t)16 << (2 * range))
        range++;
    tripline_add(point, RANGES[range], 1);
    tripline_add(point, "bytes", (int64_t)size);
}
