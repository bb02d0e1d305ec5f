#include "tracer/details/usdts.h"

#include "tracer/control/outbox.h"

/* Reading them is not worth it for other probes. */
static const usdt_vec *usdts_for(const struct probe *probe, struct image *image)
{
    static const usdt_vec none;
    return probe->kind == PROBE_USDT ? image_usdts(image) : &none;
}

void usdts_announce(struct controller *controller, const struct binary *binary)
{
    const user_probe_vec *probes = &controller->options->selection->probes;
    VEC_EACH (probe, probes)
        VEC_EACH (usdt, usdts_for(probe, binary->image)) {
            if (!probe_names_usdt(probe, usdt))
                continue;
            const struct image_function *function = image_function_at(binary->image, usdt->at);
            const char *why = function ? probe_why_unreadable(probe, usdt) : "it is in no known function";
            if (why)
                outbox_refusal(controller, binary,
                               (struct wanted_function){.entry = function ? function->address : usdt->at,
                                                        .probes = UINT32_C(1) << (probe - probes->items)},
                               why);
        }
}

static void raise_semaphore(const struct space *space, run_addr address, edit_vec *edits)
{
    uint16_t value = 0;
    if (!memory_read(space->memory, address, &value, sizeof value))
        return;
    struct edit edit = {.address = address, .length = sizeof value, .phase = PHASE_REDIRECT};
    memcpy(edit.before, &value, sizeof value);
    memcpy(edit.after, &(uint16_t){(uint16_t)(value + 1)}, sizeof value);
    VEC_PUSH(edits, edit);
}

void usdts_enable(const struct space *space, const struct module *module, edit_vec *edits)
{
    CLEANUP(map_free) struct map raised = {0};
    VEC_EACH (probe, &space->controller->options->selection->probes)
        VEC_EACH (usdt, usdts_for(probe, module->binary->image))
            if (usdt->semaphore.value && probe_names_usdt(probe, usdt) &&
                !map_put(&raised, usdt->semaphore.value)->number++)
                raise_semaphore(space, elf_to_run(usdt->semaphore, module->bias), edits);
}
