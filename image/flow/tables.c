/* Where indirect jumps lead. Matching each compiler's instructions for a switch would miss the next
 * compiler's. Instead, every address that code computes is tried as the start of each kind of table, which
 * goes on for as long as its entries point into code. Other data hardly ever does. */
#include "image/flow/scan.h"

#define MAX_LABELS 16 /* of one function, tried as the base of its tables */

struct table {
    struct span bytes; /* up to the next address that any code computes */
    uint32_t part;     /* that refers to it, or NO_INDEX */
};

static void add_entry(const struct image *image, struct scan *scan, const struct table *table,
                      uint64_t target)
{
    if (!bitset_has(&scan->starts, target))
        return;
    bitset_add(&scan->certain, target);
    if (table->part == NO_INDEX)
        return;
    struct span own = image->parts.items[table->part].span;
    if (target == own.start || !span_has(own, target))
        VEC_PUSH(&scan->edges, (struct edge){.from = (uint32_t)(own.start - image->code.start),
                                             .to = (uint32_t)(target - image->code.start),
                                             .part = table->part,
                                             .is_conditional = true});
}

static struct cursor table_bytes(const struct image *image, const struct table *table)
{
    struct cursor bytes = binary_at(&image->binary, table->bytes.start);
    uint64_t size = table->bytes.end - table->bytes.start;
    return size < cursor_left(&bytes) ? cursor_split(&bytes, size) : bytes;
}

/* Entries are 32-bit offsets from the table itself: a switch in position-independent code. An impossible case
 * may point just past its function. */
static void follow_offsets(const struct image *image, struct scan *scan, const struct table *table)
{
    struct cursor entries = table_bytes(image, table);
    for (;;) {
        int32_t offset = (int32_t)cursor_u32(&entries);
        uint64_t target = table->bytes.start + (uint64_t)(int64_t)offset;
        if (entries.failed || !(image_area_at(image, target) || image_area_at(image, target - 1)))
            return;
        if (offset != 0)
            add_entry(image, scan, table, target);
    }
}

/* Entries are addresses. Unless one leads into the middle of the part, it is an array of functions. lld
 * leaves them to the loader, so the file's own bytes will not do. */
static void follow_addresses(struct image *image, struct scan *scan, const struct table *table)
{
    struct span own = image->parts.items[table->part].span;
    struct cursor entries = table_bytes(image, table);
    uint64_t start = table->bytes.start, end = start, limit = start + cursor_left(&entries);
    bool is_switch = false;
    for (; limit - end >= sizeof(uint64_t); end += sizeof(uint64_t)) {
        uint64_t target = image_pointer_at(image, end);
        if (!target || !span_has(image->code, target))
            break;
        is_switch |= target != own.start && span_has(own, target);
    }
    for (uint64_t at = start; is_switch && at < end; at += sizeof(uint64_t))
        add_entry(image, scan, table, image_pointer_at(image, at));
}

/* Entries are distances from a label: `goto *(&&base + offsets[i])`, as in glibc's printf. */
static void follow_distances(const struct image *image, struct scan *scan, const struct table *table,
                             uint64_t label, size_t width)
{
    struct cursor entries = table_bytes(image, table);
    struct span own = image->parts.items[table->part].span;
    for (;;) {
        int64_t distance = width == 2 ? (int16_t)cursor_u16(&entries) : (int32_t)cursor_u32(&entries);
        uint64_t target = label + (uint64_t)distance;
        /* Only a long distance can reach a cold part. */
        if (entries.failed || !bitset_has(&scan->starts, target) || (width == 2 && !span_has(own, target)))
            return;
        bitset_add(&scan->guessed, target);
    }
}

static void follow_from_labels(const struct image *image, struct scan *scan, const struct table *table)
{
    struct span own = image->parts.items[table->part].span;
    uint64_t label = own.start;
    for (unsigned tried = 0; tried < MAX_LABELS; tried++) {
        label = bitset_next(&scan->taken, label + 1, own.end);
        if (label == own.end)
            return;
        follow_distances(image, scan, table, label, sizeof(int32_t));
        follow_distances(image, scan, table, label, sizeof(int16_t));
    }
}

static void follow_table(struct image *image, struct scan *scan, const struct table *table)
{
    const struct part_facts *facts = table->part == NO_INDEX ? NULL : &scan->facts[table->part];
    const struct part *holder =
        span_has(image->code, table->bytes.start) ? part_at(image, table->bytes.start) : NULL;
    if (holder && holder->frame && holder->span.start == table->bytes.start)
        return; /* a function's address */
    follow_offsets(image, scan, table);
    if (facts && (facts->jumps_blind || facts->is_unsound)) {
        follow_addresses(image, scan, table);
        if (facts->has_labels)
            follow_from_labels(image, scan, table);
    }
}

static int compare_references(const void *left, const void *right)
{
    const struct reference *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->part, b->part);
}

void tables_follow(struct image *image, struct scan *scan)
{
    /* Many parts may share a table, but a corrupt file must not make each of them read a long one. */
    enum {
        MAX_SHARERS = 64
    };
    VEC_SORT(&scan->references, compare_references);
    const struct reference *all = scan->references.items;
    for (size_t first = 0, next = 0; first < scan->references.count; first = next) {
        while (next < scan->references.count && all[next].address == all[first].address)
            next++;
        struct span bytes = {all[first].address,
                             next < scan->references.count ? all[next].address : UINT64_MAX};
        unsigned sharers = 0;
        for (size_t i = first; i < next && sharers < MAX_SHARERS; i++) {
            if (i > first && all[i].part == all[i - 1].part)
                continue;
            follow_table(image, scan, &(struct table){bytes, all[i].part});
            sharers++;
        }
    }
    VEC_FREE(&scan->references);
}
