/* Finds room for a replica's doors, round by round; see replica.h. */
#include "patcher/x86_64/planner.h"

#define NOBODY UINT32_MAX
#define SEVERAL (UINT32_MAX - 1)
#define FIRST_ROUND_WITH_HOPS 1
#define FIRST_ROUND_OVER_CALLS 2 /* a covered call has to be imitated, which is slow */
#define LAST_ROUND (DOOR_ROUNDS - 1)

struct mason {
    struct planner *planner;
    const struct site *site;
    unsigned limits;
    struct replica *replica;
    const struct chart *chart;
    uint8_t round;
    uint32_t *first_edges; /* by block, and one more */
    uint32_t *runners;     /* by step: the door still to come after which the original runs it */
    uint16_t *taken;       /* by step: a bit for each byte that has changed, or must not */
    VEC(uint32_t) stack;
};

static bool is_awaited(const struct door *door)
{
    return !door->length && !door->is_optional;
}

static bool has_firm_door(const struct mason *mason, uint32_t step)
{
    uint32_t index = mason->replica->steps[step].door;
    return index != NO_DOOR &&
           (!mason->replica->doors.items[index].is_optional || mason->replica->doors.items[index].length);
}

static void reach(struct mason *mason, uint32_t step, uint32_t door)
{
    uint32_t *runner = &mason->runners[step];
    if (*runner == door || *runner == SEVERAL)
        return;
    *runner = *runner == NOBODY ? door : SEVERAL;
    VEC_PUSH(&mason->stack, step);
}

static void run_on(struct mason *mason, uint32_t step)
{
    const struct chart *chart = mason->chart;
    uint32_t block = chart->steps.items[step].block, runner = mason->runners[step];
    if (step + 1 < chart->steps.count && chart->steps.items[step + 1].block == block) {
        if (!has_firm_door(mason, step + 1))
            reach(mason, step + 1, runner);
        return;
    }
    for (uint32_t i = mason->first_edges[block]; i < mason->first_edges[block + 1]; i++) {
        const struct chart_edge *edge = &chart->edges.items[i];
        if (!chart_edge_is_inlet(edge) && edge->to != CHART_OUTSIDE &&
            !has_firm_door(mason, chart->blocks.items[edge->to].first_step))
            reach(mason, chart->blocks.items[edge->to].first_step, runner);
    }
}

static void find_runners(struct mason *mason)
{
    memset(mason->runners, 0xff, mason->chart->steps.count * sizeof *mason->runners);
    VEC_EACH (door, &mason->replica->doors)
        if (is_awaited(door))
            reach(mason, door->step, (uint32_t)(door - mason->replica->doors.items));
    while (mason->stack.count)
        run_on(mason, mason->stack.items[--mason->stack.count]);
}

static uint16_t bit_of(const struct mason *mason, uint32_t step, elf_addr address)
{
    return (uint16_t)(1U << (address.value - mason->chart->steps.items[step].at.value));
}

static bool may_imitate(const struct mason *mason, const struct instruction *call)
{
    return instruction_is_call(call) && call_may_be_imitated(call) && !(mason->limits & LIMIT_REAL_CALLS);
}

/* Go resumes a goroutine that has recovered from a panic at a call, which must therefore begin where it did.
 */
static bool may_cover_call(const struct mason *mason, const struct door *door, const struct instruction *call)
{
    return mason->round >= FIRST_ROUND_OVER_CALLS && !door->is_optional && may_imitate(mason, call) &&
           (!mason->site->function->is_go || !door->edge || call->address.value == door->at.value);
}

static bool may_cover(const struct mason *mason, const struct door *door, uint32_t step)
{
    const struct replica_step *covered = &mason->replica->steps[step];
    struct instruction instruction;
    if (!decoder_measure(mason->planner->decoder, mason->chart->steps.items[step].at, &instruction) ||
        (covered->runs_in_place && !may_cover_call(mason, door, &instruction)))
        return false;
    uint32_t runner = mason->runners[step];
    if (runner != NOBODY && runner != (uint32_t)(door - mason->replica->doors.items))
        return false;
    return step == door->step ||
           (!has_firm_door(mason, step) &&
            (!(mason->limits & LIMIT_NARROW) || golang_never_preempts_at(mason->site, &instruction)));
}

/* `padding` is where the door leaves the function's instructions, or its end. */
static bool fits(const struct mason *mason, const struct door *door, uint8_t length, elf_addr *padding)
{
    elf_addr end = elf_plus(door->at, length);
    for (*padding = door->at; padding->value < end.value; padding->value++) {
        uint32_t step = chart_step_at(mason->chart, *padding);
        if (step == CHART_OUTSIDE)
            break;
        if ((mason->taken[step] & bit_of(mason, step, *padding)) || !may_cover(mason, door, step))
            return false;
    }
    if (padding->value == end.value)
        return true;
    /* No other patch goes near the first bytes of a site. */
    return padding->value - mason->site->at.value < JUMP_SIZE && door->edge == 0
               ? padding_covers(mason->planner, *padding, end)
               : padding_is_free(mason->planner, *padding, end);
}

static void take(struct mason *mason, elf_addr start, uint8_t length)
{
    for (elf_addr at = start; at.value < start.value + length; at.value++) {
        uint32_t step = chart_step_at(mason->chart, at);
        if (step == CHART_OUTSIDE)
            continue;
        mason->taken[step] |= bit_of(mason, step, at);
        /* Unwinders look up the byte before a return address. */
        if (mason->replica->steps[step].runs_in_place)
            mason->taken[step] |= (uint16_t)(1U << (mason->chart->steps.items[step].length - 1));
        mason->replica->steps[step].runs_in_place = false;
    }
}

static bool is_dead(const struct mason *mason, elf_addr address, bool over_calls)
{
    uint32_t step = chart_step_at(mason->chart, address);
    if (step == CHART_OUTSIDE || mason->runners[step] != NOBODY ||
        (mason->taken[step] & bit_of(mason, step, address)))
        return false;
    struct instruction call;
    return !mason->replica->steps[step].runs_in_place ||
           (over_calls &&
            decoder_measure(mason->planner->decoder, mason->chart->steps.items[step].at, &call) &&
            may_imitate(mason, &call) && address.value + 1 < instruction_end(&call).value);
}

static bool take_dead_bytes(struct mason *mason, struct door *door, bool over_calls)
{
    uint64_t origin = door->at.value + HOP_SIZE, run = 0;
    for (uint64_t at = origin > -INT8_MIN ? origin - -INT8_MIN : 1; at < origin + INT8_MAX + JUMP_SIZE;
         at++) {
        run = is_dead(mason, ELF_ADDR(at), over_calls) && at - door->at.value >= HOP_SIZE ? run + 1 : 0;
        if (run == JUMP_SIZE) {
            door->island = ELF_ADDR(at + 1 - JUMP_SIZE);
            take(mason, door->island, JUMP_SIZE);
            return true;
        }
    }
    return false;
}

static bool find_island(struct mason *mason, struct door *door)
{
    bool has_dead_bytes = !(mason->limits & LIMIT_NARROW);
    bool may_take_calls =
        mason->round > FIRST_ROUND_OVER_CALLS && !door->is_optional && !mason->site->function->is_go;
    return (has_dead_bytes && take_dead_bytes(mason, door, false)) ||
           padding_claim_island(mason->planner, elf_plus(door->at, HOP_SIZE), mason->limits, &door->island) ||
           (has_dead_bytes && may_take_calls && take_dead_bytes(mason, door, true));
}

static bool place(struct mason *mason, struct door *door, uint8_t length)
{
    elf_addr padding, end = elf_plus(door->at, length);
    if (!fits(mason, door, length, &padding))
        return false;
    if (padding.value < end.value)
        padding_claim(mason->planner, padding, end);
    if (length == HOP_SIZE && !find_island(mason, door))
        return false;
    take(mason, door->at, length);
    door->length = length;
    door->round = mason->round;
    return true;
}

static bool place_awaited(struct mason *mason, uint8_t length)
{
    bool is_done = true;
    VEC_EACH (door, &mason->replica->doors)
        if (is_awaited(door) && (length > TRAP_SIZE || door->edge))
            is_done &= place(mason, door, length);
    return is_done && mason->replica->doors.items[0].length;
}

static void place_harbour(struct mason *mason, const struct chart_block *head)
{
    struct replica *replica = mason->replica;
    for (uint32_t step = head->first_step; step < head->first_step + head->step_count; step++) {
        uint32_t index = replica->steps[step].door;
        if (index != NO_DOOR && door_is_harbour(&replica->doors.items[index]))
            return;
        if (index != NO_DOOR)
            continue;
        VEC_PUSH(&replica->doors, (struct door){.at = mason->chart->steps.items[step].at,
                                                .step = step,
                                                .edge = CHART_OUTSIDE,
                                                .is_optional = true});
        struct door *door = &replica->doors.items[replica->doors.count - 1];
        if (place(mason, door, JUMP_SIZE) || place(mason, door, HOP_SIZE)) {
            replica->steps[step].door = (uint32_t)replica->doors.count - 1;
            return;
        }
        replica->doors.count--;
    }
}

static void place_optional(struct mason *mason)
{
    const struct chart *chart = mason->chart;
    VEC_EACH (door, &mason->replica->doors)
        if (door->is_optional && !place(mason, door, JUMP_SIZE))
            place(mason, door, HOP_SIZE);
    VEC_EACH (edge, &chart->edges)
        if (mason->site->function->is_go && !chart_edge_is_inlet(edge) && edge->kind != CHART_ENTRY &&
            edge->to <= edge->from && edge->to != chart->edges.items[0].to)
            place_harbour(mason, &chart->blocks.items[edge->to]);
}

/* The edges of a block are together, up to the cases and landings. */
static void index_edges(struct mason *mason)
{
    const struct chart *chart = mason->chart;
    uint32_t edge = 1;
    for (uint32_t block = 0; block <= chart->blocks.count; block++) {
        mason->first_edges[block] = edge;
        while (edge < chart->edges.count && chart->edges.items[edge].from == block &&
               chart->edges.items[edge].kind < CHART_CASE)
            edge++;
    }
}

/* The chart takes a call before a ud2 for one that does not return. But in `log(); __builtin_trap();` it
 * does, and the program has to find its trap. */
static void keep_traps_after_calls(struct mason *mason)
{
    const struct chart *chart = mason->chart;
    struct instruction next;
    for (size_t step = 1; step < chart->steps.count && !mason->site->function->is_go; step++)
        if (mason->replica->steps[step - 1].runs_in_place && mason->replica->steps[step].door == NO_DOOR &&
            decoder_measure(mason->planner->decoder, chart->steps.items[step].at, &next) &&
            next.shape.kind == X86_TRAP)
            mason->taken[step] = UINT16_MAX;
}

static void mason_free(struct mason *mason)
{
    free(mason->first_edges);
    free(mason->runners);
    free(mason->taken);
    VEC_FREE(&mason->stack);
}

const char *doors_place(struct planner *planner, const struct site *site, unsigned limits,
                        struct replica *replica)
{
    const struct chart *chart = &replica->chart;
    CLEANUP(mason_free)
    struct mason mason = {.planner = planner,
                          .site = site,
                          .limits = limits,
                          .replica = replica,
                          .chart = chart,
                          .first_edges =
                              alloc_resize(NULL, chart->blocks.count + 1, sizeof *mason.first_edges),
                          .runners = alloc_resize(NULL, chart->steps.count, sizeof *mason.runners),
                          .taken = alloc_zeroed(chart->steps.count, sizeof *mason.taken)};
    index_edges(&mason);
    keep_traps_after_calls(&mason);
    take(&mason, site->function->address, (uint8_t)(site->at.value - site->function->address.value));
    bool is_done = false;
    for (; !is_done && mason.round < LAST_ROUND; mason.round++) {
        find_runners(&mason);
        is_done = place_awaited(&mason, JUMP_SIZE) ||
                  (mason.round >= FIRST_ROUND_WITH_HOPS && place_awaited(&mason, HOP_SIZE));
    }
    find_runners(&mason);
    if (!is_done && (limits & LIMIT_UNATTENDED))
        return "it would need a lasting trap, and --eager leaves none";
    if (!is_done && !place_awaited(&mason, TRAP_SIZE))
        return "it has no room for the jumps into its copy";
    place_optional(&mason);
    return NULL;
}
