#include "base/ranges.h"

void ranges_add(range_vec *ranges, uint64_t start, uint64_t end)
{
    if (start < end)
        VEC_PUSH(ranges, (struct range){start, end});
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void ranges_tidy(range_vec *ranges)
{
    VEC_SORT(ranges, compare_starts);
    size_t count = 0;
    VEC_EACH (range, ranges) {
        struct range *last = count ? &ranges->items[count - 1] : NULL;
        if (!last || range->start > last->end)
            ranges->items[count++] = *range;
        else if (range->end > last->end)
            last->end = range->end;
    }
    ranges->count = count;
}

static size_t first_ending_after(const range_vec *ranges, uint64_t address)
{
    return VEC_PARTITION_POINT(ranges, range, range->end <= address);
}

bool ranges_overlap(const range_vec *ranges, uint64_t start, uint64_t end)
{
    size_t index = first_ending_after(ranges, start);
    return index < ranges->count && ranges->items[index].start < end;
}

void ranges_subtract(range_vec *ranges, const range_vec *holes)
{
    AUTO_VEC range_vec before = *ranges;
    *ranges = (range_vec){0};
    VEC_EACH (range, &before) {
        uint64_t start = range->start;
        for (size_t i = first_ending_after(holes, start);
             i < holes->count && holes->items[i].start < range->end; i++) {
            ranges_add(ranges, start, holes->items[i].start);
            start = holes->items[i].end;
        }
        ranges_add(ranges, start, range->end);
    }
}

static int compare_sizes(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return COMPARE(b->end - b->start, a->end - a->start);
}

void ranges_keep_largest(range_vec *ranges, size_t count)
{
    if (ranges->count <= count)
        return;
    VEC_SORT(ranges, compare_sizes);
    ranges->count = count;
    VEC_SORT(ranges, compare_starts);
}
