/* Makes each plan once, and keeps what the plans of a binary share. */
#include "patcher/x86_64/planner.h"

#include "patcher/shortcut.h"

static struct plan *plan_make(struct planner *planner, const struct site *site, unsigned limits)
{
    if (!site->details || (limits & LIMIT_IN_PLACE))
        return plan_entry(planner, site, limits);
    struct plan whole = {.site = site};
    const char *why = replica_plan(planner, site, limits, &whole);
    padding_settle(planner, !why);
    struct plan *plan = why ? plan_entry(planner, site, limits) : alloc_copy(&whole, sizeof whole);
    plan->why_no_replica = why;
    return plan;
}

const struct plan *planner_plan(struct planner *planner, const struct site *site, unsigned limits)
{
    union map_value *known = map_put(&planner->plans, site->at.value * PLAN_LIMITS + limits);
    if (!known->pointer)
        known->pointer = plan_make(planner, site, limits);
    return known->pointer;
}

struct transfers *planner_transfers(struct planner *planner)
{
    if (!planner->transfers)
        planner->transfers = transfers_open(planner->image);
    return planner->transfers;
}

struct error *planner_create(struct image *image, const site_vec *sites, struct planner **planner)
{
    struct decoder *decoder = NULL;
    TRY(decoder_create(image, &decoder));
    elf_addr start, end;
    image_code_range(image, &start, &end);
    *planner = NEW(struct planner);
    **planner = (struct planner){.image = image,
                                 .flow = image_flow(image),
                                 .sites = sites,
                                 .decoder = decoder,
                                 .claimed = bitset_new(start.value, end.value),
                                 .pinned = bitset_new(start.value, end.value)};
    return NULL;
}

void planner_free(struct planner *planner)
{
    if (!planner)
        return;
    MAP_EACH (entry, &planner->plans) {
        replica_free(((struct plan *)entry->value.pointer)->replica);
        free(entry->value.pointer);
    }
    map_free(&planner->plans);
    MAP_EACH (entry, &planner->calls) {
        VEC_FREE((direct_call_vec *)entry->value.pointer);
        free(entry->value.pointer);
    }
    map_free(&planner->calls);
    bitset_free(&planner->claimed);
    bitset_free(&planner->pinned);
    VEC_FREE(&planner->claims);
    decoder_free(planner->decoder);
    block_reader_close(planner->blocks);
    transfers_close(planner->transfers);
    free(planner);
}
