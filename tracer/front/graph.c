/* What an edge is depends on the other callees of its site, so a site's rows are written anew whenever it has
 * changed. */
#include "tracer/front/graph.h"

#include "tracer/front/tails.h"

struct edge_rows {
    edge_ref forwarded, rest;
};

/* Tail jumps that have a counter of their own. */
struct counted_jumps {
    size_t from, to; /* arrivals */
    int64_t jumps;
    edge_ref row;
};

struct call_site {
    struct function *caller;
    struct module *module;
    const struct transfer *call; /* NULL if no call comes before the return address */
    arrival_vec arrivals;
    struct map index_of; /* by the callee's struct function, plus 1 */
    VEC(struct edge_rows) rows;
    VEC(struct counted_jumps) counted;
    VEC(struct verdict) verdicts; /* stale if there are fewer than arrivals */
    bool is_unknown;              /* it stands for any number of sites */
    bool is_changed;
};

static const struct transfer *call_before(const struct spot *back)
{
    if (!back->place.code)
        return NULL;
    const transfer_vec *transfers = transfers_of(module_transfers(back->module), back->place.code);
    size_t after = VEC_PARTITION_POINT(transfers, transfer, transfer->at.value < back->address.value);
    const struct transfer *last = after ? &transfers->items[after - 1] : NULL;
    return last && last->kind == TRANSFER_CALL && last->at.value + last->length == back->address.value ? last
                                                                                                       : NULL;
}

static struct call_site *change_site(struct graph *graph, const struct spot *back)
{
    const uint64_t key[] = {(uintptr_t)back->place.function, back->module ? back->address.value : 0};
    union map_value *slot = map_put(&graph->sites, hash_bytes(0, key, sizeof key));
    if (!slot->pointer) {
        const struct call_site site = {.caller = back->place.function,
                                       .is_unknown = back->kind == SPOT_NOWHERE,
                                       .module = back->module,
                                       .call = call_before(back)};
        slot->pointer = alloc_copy(&site, sizeof site);
    }
    struct call_site *site = slot->pointer;
    if (!site->is_changed)
        VEC_PUSH(&graph->changed, site);
    site->is_changed = true;
    return site;
}

static size_t arrival_of(struct call_site *site, struct module *module, elf_addr entry)
{
    struct function *callee = module_function(module, entry);
    union map_value *index = map_put(&site->index_of, (uintptr_t)callee);
    if (!index->number) {
        const struct image_function *code = module->image ? image_function_at(module->image, entry) : NULL;
        VEC_PUSH(&site->arrivals, (struct arrival){.function = callee, .module = module, .code = code});
        VEC_PUSH(&site->rows, (struct edge_rows){0});
        index->number = site->arrivals.count;
    }
    return index->number - 1;
}

void graph_add(struct graph *graph, const struct spot *back, struct module *module, elf_addr entry,
               int64_t calls)
{
    struct call_site *site = change_site(graph, back);
    size_t index = arrival_of(site, module, entry);
    site->arrivals.items[index].calls += calls;
}

void graph_add_jumps(struct graph *graph, const struct spot *back, struct module *module, elf_addr from,
                     elf_addr to, int64_t jumps)
{
    struct call_site *site = change_site(graph, back);
    struct counted_jumps added = {.from = arrival_of(site, module, from), .jumps = jumps};
    added.to = arrival_of(site, module, to);
    VEC_EACH (known, &site->counted)
        if (known->from == added.from && known->to == added.to) {
            known->jumps += jumps;
            return;
        }
    VEC_PUSH(&site->counted, added);
}

static void judge(struct call_site *site)
{
    static const struct transfer through_pointer = {.kind = TRANSFER_CALL};
    VEC_RESERVE(&site->verdicts, site->arrivals.count);
    site->verdicts.count = site->arrivals.count;
    if (site->is_unknown)
        VEC_EACH (verdict, &site->verdicts)
            *verdict = (struct verdict){.rest.kind = EDGE_EITHER};
    else
        tails_judge(site->module, site->call ? site->call : &through_pointer, &site->arrivals,
                    site->verdicts.items);
}

static struct way_in way_of_jumps(const struct arrival *from, const struct arrival *to)
{
    struct way_in way = {.kind = EDGE_TAIL, .jumper = from->function};
    const transfer_vec *transfers =
        from->code ? transfers_of(module_transfers(from->module), from->code) : NULL;
    size_t found = 0;
    for (size_t i = 0; transfers && i < transfers->count; i++)
        if (transfers->items[i].kind == TRANSFER_JUMP && transfers->items[i].function == to->code)
            way.jump = found++ ? NULL : &transfers->items[i];
    return way;
}

/* Takes up to `wanted` out of the arrival's calls. A thread may be between a jump and its target. */
static void write_part(struct writer *writer, const struct call_site *site, struct arrival *arrival,
                       struct way_in way, int64_t wanted, edge_ref *ref)
{
    const struct transfer *from = way.jumper ? way.jump : site->call;
    const struct edge_row row = {.caller = function_row(way.jumper ? way.jumper : site->caller),
                                 .has_site = from != NULL,
                                 .site = from ? from->at : ELF_ADDR(0),
                                 .callee = function_row(arrival->function),
                                 .kind = way.kind,
                                 .is_from_afar = way.kind == EDGE_TAIL && !way.jumper,
                                 .calls = wanted < arrival->calls ? wanted : arrival->calls};
    arrival->calls -= row.calls;
    if (row.calls || ref->value)
        writer_set_edge(writer, ref, &row);
}

static void write_arrival(struct writer *writer, struct call_site *site, size_t index)
{
    struct arrival left = site->arrivals.items[index];
    const struct verdict *verdict = &site->verdicts.items[index];
    struct edge_rows *rows = &site->rows.items[index];
    VEC_EACH (counted, &site->counted) {
        const struct arrival *from = &site->arrivals.items[counted->from];
        if (counted->to == index)
            write_part(writer, site, &left, way_of_jumps(from, &left),
                       function_counts_tails(from->function) ? counted->jumps : 0, &counted->row);
    }
    write_part(writer, site, &left, verdict->forwarded, verdict->forwarder ? verdict->forwarder->calls : 0,
               &rows->forwarded);
    write_part(writer, site, &left, verdict->rest, left.calls, &rows->rest);
}

void graph_write(struct graph *graph, struct writer *writer)
{
    VEC_EACH (changed, &graph->changed) {
        struct call_site *site = *changed;
        if (site->verdicts.count < site->arrivals.count)
            judge(site);
        for (size_t i = 0; i < site->arrivals.count; i++)
            write_arrival(writer, site, i);
        site->is_changed = false;
    }
    graph->changed.count = 0;
}

void graph_free(struct graph *graph)
{
    MAP_EACH (entry, &graph->sites) {
        struct call_site *site = entry->value.pointer;
        VEC_FREE(&site->arrivals);
        VEC_FREE(&site->rows);
        VEC_FREE(&site->counted);
        VEC_FREE(&site->verdicts);
        map_free(&site->index_of);
        free(site);
    }
    map_free(&graph->sites);
    VEC_FREE(&graph->changed);
}
