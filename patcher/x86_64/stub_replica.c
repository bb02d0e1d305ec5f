/* Writes a replica. Its blocks keep their order, from the entry on. The snippets of one edge into each block
 * stand right before it, and those of a jump before the jump. Any other edge goes through a ramp at the end,
 * which has its snippets and a jump. */
#include "patcher/x86_64/snippet.h"

/* A four-byte offset that ends at `end`, and is to lead `past` bytes beyond a label. */
struct fixup {
    uint32_t end, label;
    uint8_t past;
};

/* Each instruction and each edge has a label, in the replica and again in its twin. */
struct scribe {
    struct writer *out;
    const struct replica *replica;
    const struct chart *chart;
    bool is_twin;
    uint32_t *labels;
    uint32_t *leads;  /* by block: the edge whose snippets stand right before it, or CHART_OUTSIDE */
    uint32_t *exits;  /* by block: the first of its own edges */
    uint32_t *docks;  /* by door: where a harbour leads */
    bool *is_written; /* by edge */
    VEC(struct fixup) fixups;
};

static uint32_t labels_in_copy(const struct chart *chart)
{
    return (uint32_t)(chart->steps.count + chart->edges.count);
}

static uint32_t step_label(const struct scribe *scribe, uint32_t step, bool in_twin)
{
    return step + (in_twin ? labels_in_copy(scribe->chart) : 0);
}

static uint32_t edge_label(const struct scribe *scribe, uint32_t edge)
{
    return step_label(scribe, (uint32_t)scribe->chart->steps.count + edge, scribe->is_twin);
}

static void aim(struct scribe *scribe, uint32_t label, uint8_t past)
{
    VEC_PUSH(&scribe->fixups, (struct fixup){scribe->out->stub->size, label, past});
}

static struct instruction instruction_at(const struct scribe *scribe, elf_addr address)
{
    struct instruction instruction;
    scribe->out->failed |= !decoder_measure(scribe->out->planner->decoder, address, &instruction);
    return instruction;
}

static elf_addr edge_target(const struct scribe *scribe, const struct chart_edge *edge)
{
    if (edge->to != CHART_OUTSIDE)
        return elf_plus(scribe->chart->blocks.items[edge->to].start, edge->skips_prefix);
    struct instruction last = instruction_at(scribe, scribe->chart->blocks.items[edge->from].last);
    if (last.shape.kind == X86_JUMP_INDIRECT)
        return last.address;
    return edge->kind == CHART_TAKEN || last.shape.kind == X86_JUMP ? last.target : instruction_end(&last);
}

static bool needs_flags(const struct scribe *scribe, const struct chart_edge *edge)
{
    if (edge->to != CHART_OUTSIDE)
        return scribe->replica->needs_flags[edge->to];
    return scribe->replica->leaves_flags || scribe->chart->blocks.items[edge->from].end == CHART_END_TAIL;
}

static void put_edge(struct scribe *scribe, uint32_t index)
{
    const struct chart_edge *edge = &scribe->chart->edges.items[index];
    scribe->labels[edge_label(scribe, index)] = scribe->out->stub->size;
    scribe->is_written[index] = true;
    if (scribe->is_twin)
        return;
    struct point point = {POINT_EDGE, edge_target(scribe, edge), index, needs_flags(scribe, edge)};
    if (chart_edge_is_inlet(edge) && scribe->out->place->replica.has_twin)
        VEC_PUSH(&scribe->fixups,
                 (struct fixup){put_twin_test(scribe->out, point.at),
                                step_label(scribe, scribe->chart->blocks.items[edge->to].first_step, true),
                                0});
    put_snippets(scribe->out, point);
}

static void put_jump_along(struct scribe *scribe, const struct chart_edge *edge)
{
    if (edge->to == CHART_OUTSIDE) {
        put_leave(scribe->out, edge_target(scribe, edge));
        return;
    }
    mark(scribe->out, MARK_PASSING, edge_target(scribe, edge));
    put_jump(scribe->out, here(scribe->out));
    aim(scribe, step_label(scribe, scribe->chart->blocks.items[edge->to].first_step, scribe->is_twin),
        edge->skips_prefix);
}

static void put_edge_and_jump(struct scribe *scribe, uint32_t index)
{
    put_edge(scribe, index);
    put_jump_along(scribe, &scribe->chart->edges.items[index]);
}

static bool is_lead(const struct scribe *scribe, uint32_t index)
{
    uint32_t to = scribe->chart->edges.items[index].to;
    return to != CHART_OUTSIDE && scribe->leads[to] == index;
}

/* The way back of a loop is spared its ramp: the branch is turned round, to skip the snippets and a jump. */
static void put_branch(struct scribe *scribe, const struct instruction *branch, uint32_t taken)
{
    struct writer *out = scribe->out;
    const struct chart_edge *edge = &scribe->chart->edges.items[taken];
    put_moved(out, branch, here(out));
    if (branch->shape.kind != X86_BRANCH || edge->to > edge->from || is_lead(scribe, taken)) {
        aim(scribe, edge_label(scribe, taken), 0);
        return;
    }
    uint32_t end = out->stub->size;
    out->stub->code[end - sizeof(int32_t) - 1] ^= 1;
    put_edge_and_jump(scribe, taken);
    store_offset(out, out->stub->code + end - sizeof(int32_t), in_stub(out, end), here(out));
}

static void put_run_on(struct scribe *scribe, uint32_t index)
{
    if (!is_lead(scribe, index))
        put_edge_and_jump(scribe, index);
}

static void put_last_step(struct scribe *scribe, uint32_t block, const struct instruction *last)
{
    enum chart_end end = scribe->chart->blocks.items[block].end;
    uint32_t edge = scribe->exits[block];
    if (end == CHART_END_RETURN && !scribe->is_twin)
        put_snippets(scribe->out,
                     (struct point){POINT_EXIT, last->address, 0, scribe->replica->leaves_flags});
    if (end == CHART_END_TAIL)
        put_edge(scribe, edge);
    mark(scribe->out, MARK_MOVED, last->address);
    if (end == CHART_END_BRANCH) {
        put_branch(scribe, last, edge);
        put_run_on(scribe, edge + 1);
        return;
    }
    if (last->shape.kind != X86_JUMP)
        put_moved(scribe->out, last, RUN_ADDR(0));
    if (end == CHART_END_ONWARD)
        put_run_on(scribe, edge);
}

/* A USDT probe is no part of a call, so it fires in one that began before we came too. */
static void put_stations(struct scribe *scribe, uint32_t step)
{
    const struct replica *replica = scribe->replica;
    size_t index = VEC_PARTITION_POINT(&replica->stations, station, station->step < step);
    for (; index < replica->stations.count && replica->stations.items[index].step == step; index++)
        if (!scribe->is_twin || replica->stations.items[index].kind == POINT_USDT)
            put_snippets(scribe->out,
                         (struct point){replica->stations.items[index].kind,
                                        scribe->chart->steps.items[step].at, (uint32_t)index, true});
}

static void put_step(struct scribe *scribe, uint32_t step)
{
    const struct chart_step *original = &scribe->chart->steps.items[step];
    scribe->labels[step_label(scribe, step, scribe->is_twin)] = scribe->out->stub->size;
    const struct door *door = replica_door_at(scribe->replica, original->at);
    if (door && door_is_harbour(door) && !scribe->is_twin) {
        put_leave(scribe->out, door->at);
        scribe->docks[door - scribe->replica->doors.items] = scribe->out->stub->size;
    }
    put_stations(scribe, step);
    struct instruction instruction = instruction_at(scribe, original->at);
    if (scribe->replica->steps[step].runs_in_place) {
        put_leave(scribe->out, original->at);
    } else if (scribe->chart->blocks.items[original->block].last.value == original->at.value) {
        put_last_step(scribe, original->block, &instruction);
    } else {
        mark(scribe->out, MARK_MOVED, original->at);
        put_moved(scribe->out, &instruction, RUN_ADDR(0));
    }
}

static void put_copy(struct scribe *scribe, bool is_twin)
{
    const struct chart *chart = scribe->chart;
    scribe->is_twin = is_twin;
    memset(scribe->is_written, 0, chart->edges.count * sizeof *scribe->is_written);
    for (size_t i = 0; i < chart->blocks.count; i++) {
        size_t index = (chart->edges.items[0].to + i) % chart->blocks.count;
        const struct chart_block *block = &chart->blocks.items[index];
        if (i && scribe->leads[index] != CHART_OUTSIDE)
            put_edge(scribe, scribe->leads[index]);
        for (uint32_t step = block->first_step; step < block->first_step + block->step_count; step++)
            put_step(scribe, step);
    }
    for (uint32_t edge = 1; edge < chart->edges.count; edge++)
        if (!scribe->is_written[edge] && !(is_twin && chart_edge_is_inlet(&chart->edges.items[edge])))
            put_edge_and_jump(scribe, edge);
}

/* Higher is better, and 0 will not do. An edge that runs on needs no jump at all if it leads its block. */
static int lead_rank(const struct chart_edge *edge)
{
    if (edge->kind == CHART_ENTRY)
        return 4;
    if (edge->skips_prefix)
        return 0;
    if (edge->kind == CHART_ONWARD || edge->kind == CHART_NOT_TAKEN)
        return edge->to == edge->from + 1 ? 3 : 0;
    return chart_edge_is_inlet(edge) ? 2 : 1;
}

static void choose_leads(struct scribe *scribe)
{
    const struct chart *chart = scribe->chart;
    memset(scribe->leads, 0xff, chart->blocks.count * sizeof *scribe->leads);
    for (uint32_t i = (uint32_t)chart->edges.count; i-- > 0;) {
        const struct chart_edge *edge = &chart->edges.items[i];
        if (edge->from != CHART_OUTSIDE && !chart_edge_is_inlet(edge))
            scribe->exits[edge->from] = i;
        uint32_t *lead = edge->to == CHART_OUTSIDE ? NULL : &scribe->leads[edge->to];
        if (lead && lead_rank(edge) > (*lead == CHART_OUTSIDE ? 0 : lead_rank(&chart->edges.items[*lead])))
            *lead = i;
    }
}

static void put_door(struct scribe *scribe, const struct door *door)
{
    struct writer *out = scribe->out;
    uint32_t offset = door_is_harbour(door) ? scribe->docks[door - scribe->replica->doors.items]
                      : door->edge          ? scribe->labels[scribe->chart->steps.count + door->edge]
                                            : 0;
    uint8_t islands = (uint8_t)(PHASE_DOORS + 2 * door->round), doors = islands + 1;
    VEC_PUSH(&out->stub->door_offsets, offset);
    if (door->length == JUMP_SIZE) {
        edit_jump(out, doors, door->at, JUMP_SIZE, OP_JUMP, in_stub(out, offset));
    } else if (door->length == HOP_SIZE) {
        edit_jump(out, islands, door->island, JUMP_SIZE, OP_JUMP, in_stub(out, offset));
        edit_hop(out, doors, door->at, HOP_SIZE, OP_HOP, door->island);
    } else if (door->length == TRAP_SIZE) {
        edit_trap(out, doors, door->at);
    }
}

static void scribe_free(struct scribe *scribe)
{
    free(scribe->labels);
    free(scribe->leads);
    free(scribe->exits);
    free(scribe->docks);
    free(scribe->is_written);
    VEC_FREE(&scribe->fixups);
}

void put_replica(struct writer *out)
{
    const struct plan *plan = out->plan;
    const struct chart *chart = &plan->replica->chart;
    CLEANUP(scribe_free)
    struct scribe scribe = {.out = out,
                            .replica = plan->replica,
                            .chart = chart,
                            .labels = alloc_zeroed(2 * (size_t)labels_in_copy(chart), sizeof *scribe.labels),
                            .leads = alloc_zeroed(chart->blocks.count, sizeof *scribe.leads),
                            .exits = alloc_zeroed(chart->blocks.count, sizeof *scribe.exits),
                            .docks = alloc_zeroed(plan->replica->doors.count, sizeof *scribe.docks),
                            .is_written = alloc_zeroed(chart->edges.count, sizeof *scribe.is_written)};
    choose_leads(&scribe);
    mark(out, MARK_START, plan->site->at);
    put_count(out);
    put_snippets(
        out, (struct point){POINT_ENTRY, plan->site->at, 0, plan->keeps_flags || plan->replica->needs_carry});
    put_copy(&scribe, false);
    if (out->place->replica.has_twin)
        put_copy(&scribe, true);
    put_edge_misses(out);
    VEC_EACH (fixup, &scribe.fixups)
        store_offset(out, out->stub->code + fixup->end - sizeof(int32_t), in_stub(out, fixup->end),
                     in_stub(out, (uint64_t)scribe.labels[fixup->label] + fixup->past));
    VEC_EACH (door, &plan->replica->doors)
        put_door(&scribe, door);
}
