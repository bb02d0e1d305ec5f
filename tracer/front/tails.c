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

static struct ways find_ways(const struct chain *chain, const struct arrival *to, bool with_blind)
{
    struct ways ways = {0};
    VEC_EACH (member, &chain->members) {
        size_t before = ways.jumps;
        VEC_EACH (jump, member->transfers) {
            bool is_way =
                jump->kind == TRANSFER_JUMP && member->arrival != to &&
                (transfer_is_blind(jump) ? with_blind && may_be_pointed_to(to) : leads_to(jump, to));
            if (is_way)
                ways = (struct ways){ways.members, ways.jumps + 1, member, jump};
        }
        ways.members += ways.jumps > before;
    }
    return ways;
}

static bool always_jumps(const struct ways *ways)
{
    size_t exits = 0;
    VEC_EACH (transfer, ways->member->transfers)
        exits += transfer->kind != TRANSFER_CALL;
    return exits == ways->jumps && !transfer_is_blind(ways->jump) && ways->member->arrival &&
           function_is_counted(ways->member->who.function);
}

static struct verdict tail_by(const struct chain *chain, const struct ways *ways)
{
    if (ways->members != 1 || chain->has_stranger)
        return (struct verdict){.kind = EDGE_TAIL};
    return (struct verdict){.kind = EDGE_TAIL,
                            .jumper = ways->member->who.function,
                            .jump = ways->jumps == 1 ? ways->jump : NULL};
}

static struct verdict judge(const struct chain *chain, const struct transfer *call,
                            const struct arrival *arrival)
{
    bool is_named = leads_to(call, arrival);
    /* That a pointer leads back to the very function that was called is too rare to give up every count. */
    struct ways ways = find_ways(chain, arrival, !is_named);
    if (is_named)
        return (struct verdict){.kind = ways.members ? EDGE_EITHER : EDGE_CALL};
    if (!transfer_is_blind(call)) {
        /* An IFUNC of a stripped library may have picked it. */
        bool may_be_named = call->symbol && !leads_to_any(call, chain->arrivals) && !ways.members &&
                            !(arrival->code && arrival->code->symbol);
        return may_be_named ? (struct verdict){.kind = EDGE_EITHER} : tail_by(chain, &ways);
    }
    if (!ways.members)
        return (struct verdict){.kind = EDGE_CALL};
    struct verdict verdict = tail_by(chain, &ways);
    if (!may_be_pointed_to(arrival))
        return verdict;
    if (!verdict.jumper || !always_jumps(&ways))
        return (struct verdict){.kind = EDGE_EITHER};
    verdict.forwarder = ways.member->arrival;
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
