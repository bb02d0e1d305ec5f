#include "tracer/front/hooked.h"

#include "store/writer_hooks.h"

#define WHY_OVERFLOW "the hook used more than 63 counters in it"
_Static_assert(TRIPLINE_COUNTERS == 63, "WHY_OVERFLOW names the number");

enum trait {
    IS_REFUSED = 1,
    HAS_EXIT = 2,
};

/* `why` is NULL if nothing is wrong so far. */
static void note(struct hooked *hooked, struct catalog *catalog, uint32_t binary,
                 struct wanted_function wanted, const char *why)
{
    if (!wanted.hooks)
        return;
    struct function *function = module_function(catalog_binary(catalog, binary), wanted.entry);
    uint64_t *traits = &map_put(&hooked->functions, (uintptr_t)function)->number;
    *traits |= why ? IS_REFUSED : 0;
    for (size_t i = 0; i < hooked->hooks->count; i++) {
        const struct hook *hook = &hooked->hooks->items[i];
        if (!(wanted.hooks >> i & 1))
            continue;
        *traits |= hook->routines[TRIPLINE_EXIT] ? HAS_EXIT : 0;
        writer_set_hooked(catalog->ledger->writer, function_row(function), hook->text, why);
    }
}

static void hear_change(struct hooked *hooked, struct catalog *catalog, const struct hook_change *change)
{
    if (change->is_overflow) {
        struct wanted_function wanted = {.entry = change->entry, .hooks = (uint8_t)(1U << change->hook)};
        note(hooked, catalog, change->binary, wanted, WHY_OVERFLOW);
        return;
    }
    struct function *function = module_function(catalog_binary(catalog, change->binary), change->entry);
    AUTO_FREE char *name = text_format("%.*s", TRIPLINE_NAME_BYTES - 1, change->name);
    writer_add_hook_count(catalog->ledger->writer, function_row(function),
                          hooked->hooks->items[change->hook].text, name, change->amount);
}

void hooked_hear(struct hooked *hooked, struct catalog *catalog, const struct message *message)
{
    const void *body = message;
    if (message->type == MESSAGE_WANTED) {
        const struct message_wanted *wanted = body;
        for (uint32_t i = 0; i < wanted->count; i++)
            note(hooked, catalog, wanted->binary, wanted->functions[i], NULL);
    } else if (message->type == MESSAGE_NO_DETAILS) {
        const struct message_no_details *refusal = body;
        note(hooked, catalog, refusal->binary, refusal->function, refusal->why);
    } else if (message->type == MESSAGE_HOOK_COUNTS) {
        const struct message_hook_counts *counts = body;
        for (uint32_t i = 0; i < counts->count; i++)
            hear_change(hooked, catalog, &counts->changes[i]);
    }
}

void hooked_note_missed_exits(const struct hooked *hooked, const struct details *details,
                              struct ledger *ledger)
{
    size_t count = 0;
    MAP_EACH (entry, &hooked->functions)
        count += entry->value.number == HAS_EXIT &&
                 details_saw_tail_jump(details, (const struct function *)(uintptr_t)entry->key);
    if (count)
        ledger_note(ledger,
                    "tripline_exit did not run for calls that left by a tail jump, in %zu of the hooked "
                    "functions; --time counts such calls",
                    count);
}

struct detail_totals hooked_total(const struct hooked *hooked)
{
    struct detail_totals totals = {.named = hooked->functions.count};
    MAP_EACH (entry, &hooked->functions) {
        struct function *function = (struct function *)(uintptr_t)entry->key;
        bool is_counted = function_is_counted(function);
        if (is_counted && function_calls(function) <= 0)
            continue;
        totals.called++;
        totals.refused += (entry->value.number & IS_REFUSED) || !is_counted;
    }
    return totals;
}

void hooked_free(struct hooked *hooked)
{
    map_free(&hooked->functions);
}
