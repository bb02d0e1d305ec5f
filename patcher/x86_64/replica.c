/* Plans a replica: which doors it needs, and which instructions stay where they are. */
#include "image/chart_counts.h"
#include "patcher/x86_64/planner.h"

static const char *check_steps(const struct planner *planner, const struct site *site,
                               const struct chart *chart)
{
    struct instruction instruction;
    VEC_EACH (step, &chart->steps) {
        const struct site *other = sites_at(planner->sites, step->at);
        if (other && (other != site || site->watch))
            return "tripline watches it for what the program is about to do";
        if (!decoder_measure(planner->decoder, step->at, &instruction) ||
            instruction_is_eip_relative(&instruction))
            return "it has a 32-bit relative address";
        if (bitset_any(&planner->claimed, step->at.value, step->at.value + step->length))
            return "another patch uses bytes in it";
    }
    VEC_EACH (edge, &chart->edges) {
        uint64_t start = chart_edge_is_inlet(edge) ? chart->blocks.items[edge->to].start.value : 0;
        if (start == site->at.value || start == site->function->address.value)
            return "a jump table or a return leads to its entry, which would pass for a call";
    }
    return NULL;
}

static void add_door(struct replica *replica, uint32_t step, uint32_t edge, bool is_optional)
{
    replica->steps[step].door = (uint32_t)replica->doors.count;
    VEC_PUSH(&replica->doors, (struct door){.at = replica->chart.steps.items[step].at,
                                            .step = step,
                                            .edge = edge,
                                            .is_optional = is_optional});
}

static void list_doors(const struct site *site, struct replica *replica)
{
    const struct chart *chart = &replica->chart;
    replica->steps = alloc_resize(NULL, chart->steps.count, sizeof *replica->steps);
    for (size_t i = 0; i < chart->steps.count; i++) {
        const struct chart_block *block = &chart->blocks.items[chart->steps.items[i].block];
        bool leaves = block->end == CHART_END_CALL || block->end == CHART_END_KERNEL;
        replica->steps[i] =
            (struct replica_step){NO_DOOR, leaves && block->first_step + block->step_count == i + 1};
    }
    add_door(replica, chart_step_at(chart, site->at), 0, false);
    VEC_EACH (edge, &chart->edges)
        if (chart_edge_is_inlet(edge))
            add_door(replica, chart->blocks.items[edge->to].first_step, (uint32_t)(edge - chart->edges.items),
                     edge->is_unlikely);
}

/* Nothing can stand before an instruction whose prefix is jumped over. */
static bool is_split(const struct chart *chart, const struct chart_links *links, uint32_t block)
{
    for (uint32_t in = links->first_in[block]; in < links->first_in[block + 1]; in++)
        if (chart->edges.items[links->in[in]].skips_prefix)
            return true;
    return false;
}

static void add_hook_stations(struct replica *replica)
{
    const struct chart *chart = &replica->chart;
    CLEANUP(chart_links_free) struct chart_links links = chart_links_new(chart);
    CLEANUP(chart_loops_free) chart_loop_vec loops = {0};
    chart_find_loops(chart, &links, &loops);
    VEC_EACH (loop, &loops)
        if (!is_split(chart, &links, loop->head))
            VEC_PUSH(&replica->stations,
                     (struct station){POINT_LOOP, chart->blocks.items[loop->head].first_step, NULL});
    VEC_EACH (block, &chart->blocks)
        if (block->end == CHART_END_CALL)
            VEC_PUSH(&replica->stations,
                     (struct station){POINT_CALL, block->first_step + block->step_count - 1, NULL});
}

static int compare_stations(const void *left, const void *right)
{
    const struct station *a = left, *b = right;
    return a->step != b->step ? COMPARE(a->step, b->step) : COMPARE(a->kind, b->kind);
}

static void list_stations(struct planner *planner, const struct site *site, struct replica *replica)
{
    if (site->hooks)
        add_hook_stations(replica);
    if (site->probes)
        VEC_EACH (usdt, image_usdts(planner->image)) {
            uint32_t step = chart_step_at(&replica->chart, usdt->at);
            if (step != CHART_OUTSIDE && replica->chart.steps.items[step].at.value == usdt->at.value)
                VEC_PUSH(&replica->stations, (struct station){POINT_USDT, step, usdt});
        }
    VEC_SORT(&replica->stations, compare_stations);
}

static bool loops_to_entry(const struct site *site, const struct chart *chart)
{
    VEC_EACH (edge, &chart->edges) {
        uint64_t start = edge->to != CHART_OUTSIDE ? chart->blocks.items[edge->to].start.value : 0;
        if (edge->kind != CHART_ENTRY && start >= site->function->address.value && start <= site->at.value)
            return true;
    }
    return false;
}

static const char *fill(struct planner *planner, const struct site *site, unsigned limits,
                        struct replica *replica)
{
    if (site->function->is_go && (limits & LIMIT_UNATTENDED))
        return "under --eager, a Go function has to run where it is";
    if (!planner->blocks)
        planner->blocks = block_reader_open(planner->image, planner_transfers(planner));
    const char *why = chart_read(planner->blocks, planner->flow, site->function, &replica->chart);
    why = why ? why : check_steps(planner, site, &replica->chart);
    if (why)
        return why;
    list_doors(site, replica);
    list_stations(planner, site, replica);
    flags_find_needs(planner, site, replica);
    replica->moves_stack = golang_has_goroutine(planner, site);
    return doors_place(planner, site, limits, replica);
}

const char *replica_plan(struct planner *planner, const struct site *site, unsigned limits, struct plan *plan)
{
    struct replica *replica = NEW(struct replica);
    const char *why = fill(planner, site, limits, replica);
    if (why) {
        replica_free(replica);
        return why;
    }
    const struct door *entry = &replica->doors.items[0];
    plan->replica = replica;
    plan->method = entry->length == HOP_SIZE ? METHOD_HOP : METHOD_JUMP;
    plan->changed = plan->moved = plan->copied = entry->length;
    plan->keeps_flags = replica->needs_flags[replica->chart.edges.items[0].to];
    plan->loops = loops_to_entry(site, &replica->chart);
    return NULL;
}

void replica_free(struct replica *replica)
{
    if (!replica)
        return;
    chart_free(&replica->chart);
    VEC_FREE(&replica->doors);
    VEC_FREE(&replica->stations);
    free(replica->steps);
    free(replica->needs_flags);
    free(replica);
}

const struct door *replica_door_at(const struct replica *replica, elf_addr address)
{
    uint32_t step = chart_step_at(&replica->chart, address);
    uint32_t index = step == CHART_OUTSIDE ? NO_DOOR : replica->steps[step].door;
    const struct door *door = index == NO_DOOR ? NULL : &replica->doors.items[index];
    return door && door->length && door->at.value == address.value ? door : NULL;
}

bool replica_is_entered_between(const struct replica *replica, elf_addr start, elf_addr end)
{
    for (elf_addr at = elf_plus(start, 1); at.value < end.value; at.value++) {
        uint32_t step = chart_step_at(&replica->chart, at);
        if (step != CHART_OUTSIDE && replica->chart.steps.items[step].at.value == at.value &&
            (replica->steps[step].runs_in_place || replica->steps[step].door != NO_DOOR))
            return true;
    }
    return false;
}
