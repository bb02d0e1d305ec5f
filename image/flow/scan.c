#include "image/flow/scan.h"

static void note_certain(void *scan, uint64_t address)
{
    bitset_add(&((struct scan *)scan)->certain, address);
}

static void note_words_in(struct cursor bytes, struct bitset pointed)
{
    for (size_t offset = 0; offset + sizeof(uint64_t) <= cursor_left(&bytes); offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes.at + offset, sizeof word);
        bitset_add(&pointed, word);
    }
}

/* Nothing marks the pointers of a file with fixed addresses, so every aligned word may be one. */
static void note_words(const struct image *image, struct scan *scan)
{
    enum {
        CHUNK = 4 << 20
    };
    VEC_EACH (load, &image->binary.loads) {
        struct cursor bytes = binary_at(&image->binary, load->p_vaddr);
        cursor_skip(&bytes, -load->p_vaddr % sizeof(uint64_t));
        while (cursor_left(&bytes)) {
            struct cursor chunk =
                cursor_split(&bytes, cursor_left(&bytes) < CHUNK ? cursor_left(&bytes) : CHUNK);
            note_words_in(chunk, scan->pointed);
            filemap_release(&image->binary.file, chunk.at, cursor_left(&chunk));
        }
    }
}

static void note_stated_addresses(const struct image *image, struct scan *scan)
{
    VEC_EACH (symbol, &image->symbols)
        bitset_add(&scan->certain, symbol->address);
    VEC_EACH (frame, &image->frames)
        frame_each_landing_pad(image, frame, note_certain, scan);
    VEC_EACH (relocation, &image->relocations)
        if (relocation->value)
            bitset_add(&scan->pointed, relocation->value);
    if (image->binary.header.e_type == ET_EXEC)
        note_words(image, scan);
}

/* A part that code reads, or points into between two instructions, holds data however well it decodes. */
static void note_labels(const struct image *image, struct scan *scan, uint32_t index)
{
    struct span span = image->parts.items[index].span;
    struct part_facts *facts = &scan->facts[index];
    uint64_t data = bitset_next(&scan->read, span.start + 1, span.end);
    uint64_t label = bitset_next(&scan->taken, span.start + 1, span.end);
    facts->has_labels = data < span.end || label < span.end;
    while (label < data && bitset_has(&scan->starts, label))
        label = bitset_next(&scan->taken, label + 1, span.end);
    if ((label < span.end || data < span.end) && !facts->is_unsound) {
        facts->is_unsound = true;
        facts->ends_dead = false;
        sweep_guess_jumps(image, scan, (struct span){label < data ? label : data, span.end});
    }
}

/* A radix sort, because qsort would take as long as the whole sweep. */
static void sort_edges(struct scan *scan, uint64_t highest)
{
    enum {
        BITS = 9,
        BUCKETS = 1 << BITS
    };
    size_t count = scan->edges.count;
    if (count < 2)
        return;
    struct edge *from = scan->edges.items, *to = alloc_resize(NULL, count, sizeof *to);
    for (unsigned shift = 0; highest >> shift; shift += BITS) {
        size_t places[BUCKETS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].to >> shift) % BUCKETS + 1]++;
        for (size_t bucket = 1; bucket < BUCKETS; bucket++)
            places[bucket] += places[bucket - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].to >> shift) % BUCKETS]++] = from[i];
        struct edge *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    scan->edges.items = from;
    scan->edges.capacity = count;
}

#define SETS_OF(scan)                                                                                       \
    {                                                                                                       \
        &(scan)->starts, &(scan)->landed, &(scan)->called, &(scan)->taken, &(scan)->read, &(scan)->pointed, \
            &(scan)->certain, &(scan)->guessed                                                              \
    }

struct scan *image_scan(struct image *image)
{
    if (image->scan)
        return image->scan;
    struct scan *scan = image->scan = NEW(struct scan);
    struct bitset *sets[] = SETS_OF(scan);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        *sets[i] = bitset_new(image->code.start, image->code.end);
    scan->facts = alloc_zeroed(image->parts.count + 1, sizeof *scan->facts);

    sweep_code(image, scan);
    for (uint32_t index = 0; index < image->parts.count; index++)
        note_labels(image, scan, index);
    tables_follow(image, scan);
    note_stated_addresses(image, scan);
    sort_edges(scan, image->code.end - image->code.start);
    return scan;
}

void scan_free(struct scan *scan)
{
    if (!scan)
        return;
    struct bitset *sets[] = SETS_OF(scan);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        bitset_free(sets[i]);
    free(scan->facts);
    VEC_FREE(&scan->edges);
    VEC_FREE(&scan->references);
    VEC_FREE(&scan->lulls);
    VEC_FREE(&scan->reentries);
    VEC_FREE(&scan->syscalls);
    free(scan);
}
