/* What an edge is depends on the other callees of its site, so a site's rows are written anew whenever it has
 * changed. */
#include "tracer/front/graph.h"

#include "tracer/front/tails.h"

struct edge_rows {
    edge_ref whole, forwarded;
};

struct call_site {
    struct function *caller;
    struct module *module;
    const struct transfer *call; /* NULL if no call comes before the return address */
    arrival_vec arrivals;
    struct map index_of; /* by the callee's struct function, plus 1 */
    VEC(struct edge_rows) rows;
    VEC(struct verdict) verdicts; /* stale if there are fewer than arrivals */
    bool is_unknown;              /* it stands for any number of sites */
    bool is_changed;
};

static const struct transfer *call_before(const struct spot *back)
{
    if (!back->place.code)
        return NULL;
    const transfer_vec *transfers = transfers_of(module_transfers(back->module), back->place.code);
    VEC_EACH (transfer, transfers)
        if (transfer->kind == TRANSFER_CALL && transfer->at.value + transfer->length == back->address.value)
            return transfer;
    return NULL;
}

static struct call_site *site_of(struct graph *graph, const struct spot *back)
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
    return slot->pointer;
}

void graph_add(struct graph *graph, const struct spot *back, struct module *module, elf_addr entry,
               int64_t calls)
{
    struct call_site *site = site_of(graph, back);
    struct function *callee = module_function(module, entry);
    union map_value *index = map_put(&site->index_of, (uintptr_t)callee);
    if (!index->number) {
        const struct image_function *code = module->image ? image_function_at(module->image, entry) : NULL;
        VEC_PUSH(&site->arrivals, (struct arrival){.function = callee, .module = module, .code = code});
        VEC_PUSH(&site->rows, (struct edge_rows){0});
        index->number = site->arrivals.count;
    }
    site->arrivals.items[index->number - 1].calls += calls;
    if (!site->is_changed)
        VEC_PUSH(&graph->changed, site);
    site->is_changed = true;
}

static void judge(struct call_site *site)
{
    static const struct transfer through_pointer = {.kind = TRANSFER_CALL};
    VEC_RESERVE(&site->verdicts, site->arrivals.count);
    site->verdicts.count = site->arrivals.count;
    if (site->is_unknown)
        VEC_EACH (verdict, &site->verdicts)
            *verdict = (struct verdict){.kind = EDGE_EITHER};
    else
        tails_judge(site->module, site->call ? site->call : &through_pointer, &site->arrivals,
                    site->verdicts.items);
}

static struct edge_row row_of(const struct call_site *site, const struct arrival *arrival,
                              const struct verdict *verdict)
{
    const struct transfer *from = verdict->jumper ? verdict->jump : site->call;
    return (struct edge_row){.caller = function_row(verdict->jumper ? verdict->jumper : site->caller),
                             .has_site = from != NULL,
                             .site = from ? from->at : ELF_ADDR(0),
                             .callee = function_row(arrival->function),
                             .kind = verdict->kind,
                             .is_from_afar = verdict->kind == EDGE_TAIL && !verdict->jumper,
                             .calls = arrival->calls};
}

static void write_arrival(struct writer *writer, struct call_site *site, size_t index)
{
    const struct arrival *arrival = &site->arrivals.items[index];
    const struct verdict *verdict = &site->verdicts.items[index];
    struct edge_rows *rows = &site->rows.items[index];
    struct edge_row whole = row_of(site, arrival, verdict), forwarded = whole;
    forwarded.calls = 0;
    if (verdict->forwarder) {
        forwarded.calls =
            verdict->forwarder->calls < arrival->calls ? verdict->forwarder->calls : arrival->calls;
        whole = row_of(site, arrival, &(struct verdict){.kind = EDGE_CALL});
        whole.calls -= forwarded.calls;
    }
    writer_set_edge(writer, &rows->whole, &whole);
    if (forwarded.calls || rows->forwarded.value)
        writer_set_edge(writer, &rows->forwarded, &forwarded);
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
        VEC_FREE(&site->verdicts);
        map_free(&site->index_of);
        free(site);
    }
    map_free(&graph->sites);
    VEC_FREE(&graph->changed);
}
