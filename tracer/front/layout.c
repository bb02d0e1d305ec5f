/* A process has few mappings, but may have a hundred thousand stubs and fork all day. So stubs are kept in
 * blocks by address, which a child shares with its parent until one of them changes a block. */
#include "tracer/front/layout.h"

#define BLOCK_SHIFT 16

struct stub_block {
    size_t users;
    region_vec pieces; /* those that reach into the block, whole */
};

static size_t first_ending_after(const region_vec *regions, run_addr address)
{
    return VEC_PARTITION_POINT(regions, region, region->end.value <= address.value);
}

static struct region *regions_find(const region_vec *regions, run_addr address)
{
    size_t index = first_ending_after(regions, address);
    if (index == regions->count || regions->items[index].start.value > address.value)
        return NULL;
    return &regions->items[index];
}

/* Returns the index at which a region for the hole belongs. */
static size_t regions_cut(region_vec *regions, run_addr start, run_addr end)
{
    size_t index = first_ending_after(regions, start);
    if (index < regions->count && regions->items[index].start.value < start.value) {
        struct region head = regions->items[index];
        head.end = regions->items[index].start = start;
        VEC_INSERT(regions, index++, head);
    }
    size_t covered = first_ending_after(regions, end) - index;
    if (covered) {
        regions->count -= covered;
        memmove(regions->items + index, regions->items + index + covered,
                (regions->count - index) * sizeof(struct region));
    }
    if (index < regions->count && regions->items[index].start.value < end.value)
        regions->items[index].start = end;
    return index;
}

static void regions_put(region_vec *regions, struct region region)
{
    if (region.start.value < region.end.value)
        VEC_INSERT(regions, regions_cut(regions, region.start, region.end), region);
}

struct layout layout_clone(const struct layout *layout)
{
    struct layout copy = {.stub_blocks = map_clone(&layout->stub_blocks)};
    VEC_CLONE(&copy.mappings, &layout->mappings);
    VEC_CLONE(&copy.data, &layout->data);
    MAP_EACH (entry, &copy.stub_blocks)
        ((struct stub_block *)entry->value.pointer)->users++;
    return copy;
}

void layout_free(struct layout *layout)
{
    MAP_EACH (entry, &layout->stub_blocks) {
        struct stub_block *block = entry->value.pointer;
        if (--block->users)
            continue;
        VEC_FREE(&block->pieces);
        free(block);
    }
    map_free(&layout->stub_blocks);
    VEC_FREE(&layout->mappings);
    VEC_FREE(&layout->data);
}

static region_vec *own_block(union map_value *slot)
{
    struct stub_block *shared = slot->pointer;
    if (shared && shared->users == 1)
        return &shared->pieces;
    struct stub_block *own = slot->pointer = NEW(struct stub_block);
    own->users = 1;
    if (shared) {
        VEC_CLONE(&own->pieces, &shared->pieces);
        shared->users--;
    }
    return &own->pieces;
}

void layout_put_mapping(struct layout *layout, struct region mapping)
{
    regions_put(&layout->mappings, mapping);
}

void layout_put_stub(struct layout *layout, struct region piece)
{
    if (piece.start.value >= piece.end.value)
        return;
    for (uint64_t key = piece.start.value >> BLOCK_SHIFT; key <= (piece.end.value - 1) >> BLOCK_SHIFT; key++)
        regions_put(own_block(map_put(&layout->stub_blocks, key)), piece);
}

void layout_remove_stubs(struct layout *layout, run_addr start, run_addr end)
{
    if (start.value >= end.value)
        return;
    MAP_EACH (entry, &layout->stub_blocks)
        if (entry->key >= start.value >> BLOCK_SHIFT && entry->key <= (end.value - 1) >> BLOCK_SHIFT)
            regions_cut(own_block(&entry->value), start, end);
}

void layout_put_data(struct layout *layout, struct region data)
{
    regions_put(&layout->data, data);
}

void layout_remove_data(struct layout *layout, run_addr start, run_addr end)
{
    regions_cut(&layout->data, start, end);
}

const struct region *layout_data_at(const struct layout *layout, run_addr address)
{
    return regions_find(&layout->data, address);
}

struct region *layout_mapping_at(const struct layout *layout, run_addr address)
{
    return regions_find(&layout->mappings, address);
}

const struct region *layout_stub_at(const struct layout *layout, run_addr address)
{
    const struct stub_block *block = map_pointer(&layout->stub_blocks, address.value >> BLOCK_SHIFT);
    return block ? regions_find(&block->pieces, address) : NULL;
}
