#include "tracer/front/tails.h"

#define UNSEEN_MAX 64

/* A function that has run, or may have, with the return address. */
struct member {
    struct arrival who;
    const struct arrival *arrival; /* NULL for one that is not counted */
    const transfer_vec *transfers;
};

struct chain {
    const arrival_vec *arrivals;
    VEC(struct member) members; /* those that can jump */
    VEC(const struct image_function *) unseen;
    bool has_stranger; /* one whose code is not known may be among them */
};

static bool leads_to(const struct transfer *transfer, const struct arrival *arrival)
{
    return arrival->code && transfer_leads_to(transfer, arrival->module->image, arrival->code);
}

static bool leads_to_any(const struct transfer *transfer, const arrival_vec *arrivals)
{
    VEC_EACH (arrival, arrivals)
        if (leads_to(transfer, arrival))
            return true;
    return false;
}

static void add_member(struct chain *chain, struct arrival who, const struct arrival *arrival)
{
    const transfer_vec *transfers = who.code ? transfers_of(module_transfers(who.module), who.code) : NULL;
    chain->has_stranger |= !transfers;
    for (size_t i = 0; transfers && i < transfers->count; i++)
        if (transfers->items[i].kind == TRANSFER_JUMP) {
            VEC_PUSH(&chain->members, (struct member){who, arrival, transfers});
            return;
        }
}

/* A counted function that was not seen has not been part of the chain. Any other may have. */
static void add_unseen(struct chain *chain, struct module *module, const struct transfer *transfer)
{
    if (!transfer->function) {
        chain->has_stranger |=
            module->ledger->is_selective && (!transfer->symbol || !leads_to_any(transfer, chain->arrivals));
        return;
    }
    struct function *function = module_function(module, transfer->function->address);
    VEC_EACH (known, &chain->unseen)
        if (*known == transfer->function)
            return;
    if (function_is_counted(function) || leads_to_any(transfer, chain->arrivals))
        return;
    chain->has_stranger |= chain->unseen.count == UNSEEN_MAX;
    if (chain->unseen.count == UNSEEN_MAX)
        return;
    VEC_PUSH(&chain->unseen, transfer->function);
    add_member(chain, (struct arrival){function, module, transfer->function, 0}, NULL);
}

static void gather(struct chain *chain, struct module *module, const struct transfer *call)
{
    VEC_EACH (arrival, chain->arrivals)
        add_member(chain, *arrival, arrival);
    if (!transfer_is_blind(call))
        add_unseen(chain, module, call);
    for (size_t i = 0; i < chain->members.count; i++) {
        struct member member = chain->members.items[i];
        VEC_EACH (transfer, member.transfers)
            if (transfer->kind == TRANSFER_JUMP)
                add_unseen(chain, member.who.module, transfer);
    }
}

static bool may_be_pointed_to(const struct arrival *arrival)
{
    return !arrival->code || transfers_may_point_to(module_transfers(arrival->module), arrival->code);
}

struct ways {
    size_t members, jumps;
    const struct member *member; /* the last of them */
    const struct transfer *jump;
};

static bool is_way(const struct member *member, const struct transfer *jump, const struct arrival *to,
                   bool with_blind)
{
    if (jump->kind != TRANSFER_JUMP || member->arrival == to)
        return false;
    if (transfer_is_blind(jump))
        return with_blind && may_be_pointed_to(to);
    return leads_to(jump, to) &&
           !(function_counts_tails(member->who.function) &&
             transfers_is_in_cycle(module_transfers(member->who.module), member->who.code, jump));
}

static struct ways ways_of(const struct member *member, const struct arrival *to, bool with_blind)
{
    struct ways ways = {0};
    VEC_EACH (jump, member->transfers)
        if (is_way(member, jump, to, with_blind))
            ways = (struct ways){1, ways.jumps + 1, member, jump};
    return ways;
}

static bool always_jumps(const struct ways *ways)
{
    if (!ways->members || !ways->member->arrival || !function_is_counted(ways->member->who.function))
        return false;
    size_t exits = 0;
    VEC_EACH (transfer, ways->member->transfers) {
        if (transfer->kind == TRANSFER_JUMP && transfer_is_blind(transfer))
            return false;
        exits += transfer->kind != TRANSFER_CALL;
    }
    return exits == ways->jumps;
}

static struct way_in tail_by(const struct ways *ways)
{
    return (struct way_in){EDGE_TAIL, ways->member->who.function, ways->jumps == 1 ? ways->jump : NULL};
}

/* A pointer may have led to that one first, unseen. */
static bool has_uncounted_jumper(const struct arrival *arrival)
{
    AUTO_VEC image_function_vec jumpers = {0};
    if (arrival->code && arrival->module->ledger->is_selective)
        transfers_find_jumpers(module_transfers(arrival->module), arrival->code, &jumpers);
    VEC_EACH (jumper, &jumpers)
        if (!function_is_counted(module_function(arrival->module, (*jumper)->address)))
            return true;
    return false;
}

/* Whether some function was reached in a way that only a jump through a pointer explains. */
static bool has_blind_arrival(const struct chain *chain, const struct transfer *call)
{
    VEC_EACH (arrival, chain->arrivals) {
        bool is_explained = leads_to(call, arrival);
        VEC_EACH (member, &chain->members)
            VEC_EACH (jump, member->transfers)
                is_explained |= jump->kind == TRANSFER_JUMP && leads_to(jump, arrival);
        if (!is_explained)
            return true;
    }
    return false;
}

static struct way_in judge_rest(const struct chain *chain, const struct transfer *call,
                                const struct arrival *arrival, const struct ways *ways)
{
    bool is_blind = transfer_is_blind(call);
    if (is_blind && has_uncounted_jumper(arrival))
        return (struct way_in){.kind = may_be_pointed_to(arrival) ? EDGE_EITHER : EDGE_TAIL};
    if (leads_to(call, arrival) || (is_blind && (!ways->members || may_be_pointed_to(arrival))))
        return (struct way_in){.kind = ways->members ? EDGE_EITHER : EDGE_CALL};
    /* An IFUNC of a stripped library may have picked it. */
    if (call->symbol && !leads_to_any(call, chain->arrivals) && !ways->members &&
        !(arrival->code && arrival->code->symbol))
        return (struct way_in){.kind = EDGE_EITHER};
    return ways->members == 1 && !chain->has_stranger ? tail_by(ways) : (struct way_in){.kind = EDGE_TAIL};
}

static bool can_return(const struct member *member)
{
    VEC_EACH (transfer, member->transfers)
        if (transfer->kind == TRANSFER_RETURN)
            return true;
    return false;
}

static struct verdict judge(const struct chain *chain, const struct transfer *call,
                            const struct arrival *arrival)
{
    /* A jump through a pointer is taken to lead back to the function that was called only if it must have
     * been made, and nothing else was reached so. */
    bool is_named = leads_to(call, arrival), may_be_circle = is_named && !has_blind_arrival(chain, call);
    struct verdict verdict = {0};
    struct ways others = {0};
    VEC_EACH (member, &chain->members) {
        struct ways own = ways_of(member, arrival, !is_named || (may_be_circle && !can_return(member)));
        if (!verdict.forwarder && always_jumps(&own))
            verdict = (struct verdict){.forwarder = member->arrival, .forwarded = tail_by(&own)};
        else if (own.members)
            others = (struct ways){others.members + 1, own.jumps, member, own.jump};
    }
    verdict.rest = judge_rest(chain, call, arrival, &others);
    return verdict;
}

void tails_judge(struct module *module, const struct transfer *call, const arrival_vec *arrivals,
                 struct verdict *verdicts)
{
    struct chain chain = {.arrivals = arrivals};
    gather(&chain, module, call);
    for (size_t i = 0; i < arrivals->count; i++)
        verdicts[i] = judge(&chain, call, &arrivals->items[i]);
    VEC_FREE(&chain.members);
    VEC_FREE(&chain.unseen);
}
