#include "tracer/front/function.h"

#include "base/clock.h"
#include "tracer/front/filter.h"

#include <inttypes.h>

#define ROWS_PER_CLOCK_READING 256
#define EXCERPTS_PER_RELEASE 8
/* Centuries of them. */
#define MOST_CALLS (INT64_C(1) << 60)

enum watch {
    WATCH_WHOLE,
    WATCH_DOUBTED,
    WATCH_BROKEN,
};

struct function {
    struct module *module;
    const struct image_function *code; /* or NULL, and it has a `name` */
    char *name;
    const char *why_never_counted;
    const char *why_uncounted; /* unless its `watch` is whole */
    elf_addr address;
    int64_t calls;
    function_ref ref; /* 0 until it has a row, and so a `watch` */
    enum watch watch;
    bool has_address;
    bool misses_tails, was_paused;
    uint8_t method;    /* the first letter of the one in its row, which tells them apart */
    uint8_t keeping;   /* enum keeping */
    bool is_picked;    /* by a filter, whole */
    bool filtered_out; /* some of it is not */
};

void module_free_functions(struct module *module)
{
    MAP_EACH (entry, &module->others) {
        struct function *function = entry->value.pointer;
        free(function->name);
        free(function);
    }
    map_free(&module->others);
    MAP_EACH (entry, &module->reasons)
        free(entry->value.pointer);
    map_free(&module->reasons);
    map_free(&module->place_of_address);
    VEC_FREE(&module->places);
    free(module->functions);
}

static const struct image_function *module_code(const struct module *module, size_t *count)
{
    *count = 0;
    return module->image ? image_functions(module->image, count) : NULL;
}

static void function_apply_filters(struct function *function)
{
    const struct module *module = function->module;
    const struct filter_subject subject = {
        .path = module->path, .image = module->image, .function = function->code, .name = function->name};
    function->is_picked = filter_picks(module->ledger->filters, &subject);
}

static struct function *function_of_code(struct module *module, const struct image_function *code)
{
    size_t count = 0;
    const struct image_function *first = module_code(module, &count);
    if (!module->functions)
        module->functions = alloc_zeroed(count, sizeof(struct function));
    struct function *function = &module->functions[code - first];
    if (!function->module) {
        *function =
            (struct function){.module = module, .code = code, .address = code->address, .has_address = true};
        function_apply_filters(function);
    }
    return function;
}

struct function *module_named_code(struct module *module, const char *name, const elf_addr *address,
                                   const char *why)
{
    union map_value *slot =
        map_put(&module->others, hash_bytes(address ? address->value : 0, name, strlen(name)));
    if (slot->pointer)
        return slot->pointer;
    struct function *function = slot->pointer = NEW(struct function);
    *function = (struct function){.module = module,
                                  .name = text_copy(name),
                                  .why_never_counted = why,
                                  .address = address ? *address : ELF_ADDR(0),
                                  .has_address = address != NULL};
    function_apply_filters(function);
    return function;
}

/* The index of the first function at or after `address`. */
static size_t module_index_of(const struct module *module, elf_addr address)
{
    VEC(const struct image_function) code = {0};
    code.items = module_code(module, &code.count);
    return VEC_PARTITION_POINT(&code, function, function->address.value < address.value);
}

struct function *module_function(struct module *module, elf_addr entry)
{
    size_t count = 0, index = module_index_of(module, entry);
    const struct image_function *code = module_code(module, &count);
    if (index < count && code[index].address.value == entry.value)
        return function_of_code(module, &code[index]);
    AUTO_FREE char *name = text_format("%s+0x%" PRIx64, module_name(module), entry.value);
    return module_named_code(module, name, &entry, NULL);
}

static struct place module_look_up(struct module *module, elf_addr address)
{
    if (!module->image)
        return (struct place){.function =
                                  module_named_code(module, "[unknown]", NULL, "not a known function")};
    const struct image_function *code = image_function_at(module->image, address);
    struct function *function =
        code ? function_of_code(module, code)
             : module_named_code(module, image_gap_name(module->image, address), NULL, "not a function");
    return (struct place){
        .function = function, .code = code, .source = source_of_address(module_source(module), address)};
}

struct place module_place(struct module *module, elf_addr address)
{
    union map_value *slot = map_put(&module->place_of_address, module->image ? address.value : 0);
    if (!slot->number) {
        VEC_PUSH(&module->places, module_look_up(module, address));
        slot->number = module->places.count;
    }
    return module->places.items[slot->number - 1];
}

static const char *function_first_watch(struct function *function)
{
    const struct module *module = function->module;
    const char *why = function->why_never_counted ? function->why_never_counted : module->why_uncounted;
    function->watch = why ? WATCH_BROKEN : module->is_announced ? WATCH_WHOLE : WATCH_DOUBTED;
    return function->why_uncounted = function->watch == WATCH_DOUBTED ? WHY_UNANNOUNCED : why;
}

static bool function_is_in_range(const struct function *function)
{
    const struct module *module = function->module;
    return function->code && filter_holds(module->ledger->filters, module->path, function->address,
                                          function->code->size, module->bias);
}

function_ref function_row(struct function *function)
{
    if (function->ref.value)
        return function->ref;
    struct module *module = function->module;
    function->filtered_out |= !function->is_picked && !function_is_in_range(function);
    AUTO_FREE char *name = function->code ? image_function_name(module->image, function->code) : NULL;
    struct function_row row = {.module = module_row(module),
                               .name = name ? name : function->name,
                               .has_address = function->has_address,
                               .address = function->address,
                               .why_uncounted = function_first_watch(function),
                               .filtered_out = function->filtered_out};
    if (function->code) {
        struct source_place place = source_of_function(module_source(module), function->code);
        row.symbol = function->code->symbol;
        row.file = place.file;
        row.line = place.line;
        row.also_inlined = source_also_inlined(module_source(module), function->code);
    }
    return function->ref = writer_add_function(module->ledger->writer, &row);
}

bool module_write_rows(struct module *module, uint64_t deadline_ns)
{
    size_t count = 0;
    const struct image_function *code = module_code(module, &count);
    bool wants_all = module->is_mapped && !module->ledger->is_system_wide;
    for (; wants_all && module->rows_written < count; module->rows_written++) {
        if (module->rows_written % ROWS_PER_CLOCK_READING == 0 && clock_now_ns() > deadline_ns)
            return false;
        function_row(function_of_code(module, &code[module->rows_written]));
    }
    return true;
}

static void function_lift_doubt(struct function *function)
{
    if (function->watch != WATCH_DOUBTED)
        return;
    writer_set_counted(function->module->ledger->writer, function->ref);
    function->watch = WATCH_WHOLE;
    if (function->was_paused)
        function_note_pause(function);
}

static void function_set_watch(struct function *function, enum watch watch, const char *why)
{
    function_ref ref = function_row(function);
    if (function->watch >= watch)
        return;
    function_lift_doubt(function);
    writer_set_uncounted(function->module->ledger->writer, ref, why);
    function->watch = watch;
    function->why_uncounted = map_keep_text(&function->module->reasons, why);
}

void function_note_pause(struct function *function)
{
    function->was_paused = true;
    writer_set_uncounted(function->module->ledger->writer, function_row(function), WHY_PAUSED);
}

const char *function_why_uncounted(struct function *function)
{
    return function_is_counted(function) ? NULL : function->why_uncounted;
}

struct function_identity function_identify(const struct function *function)
{
    const struct module *module = function->module;
    char *name =
        function->code ? image_function_name(module->image, function->code) : text_copy(function->name);
    return (struct function_identity){module, name, function->has_address, function->address};
}

int64_t function_calls(const struct function *function)
{
    return function->calls;
}

bool function_is_counted(struct function *function)
{
    function_row(function);
    return function->watch == WATCH_WHOLE;
}

bool function_counts_tails(struct function *function)
{
    return function_is_counted(function) && !function->misses_tails;
}

void function_note_patch(struct function *function, const char *method, bool counts_tails)
{
    uint8_t initial = (uint8_t)*method;
    if (initial != function->method)
        writer_set_method(function->module->ledger->writer, function_row(function), method);
    function->method = initial;
    function->misses_tails |= !counts_tails;
}

void function_set_uncounted(struct function *function, const char *why)
{
    function_set_watch(function, WATCH_BROKEN, why);
}

static void module_each_row(struct module *module, void (*visit)(struct function *function))
{
    size_t count = 0;
    module_code(module, &count);
    for (size_t i = 0; module->functions && i < count; i++)
        if (module->functions[i].ref.value)
            visit(&module->functions[i]);
    MAP_EACH (entry, &module->others) {
        struct function *function = entry->value.pointer;
        if (function->ref.value)
            visit(function);
    }
}

void module_lift_doubts(struct module *module)
{
    module->doubt_round++;
    module_each_row(module, function_lift_doubt);
}

void module_announce(struct module *module)
{
    if (!module->is_announced)
        module_lift_doubts(module);
    module->is_announced = module->is_mapped = true;
}

static void function_follow_module(struct function *function)
{
    function_set_uncounted(function, function->module->why_uncounted);
}

void module_set_uncounted(struct module *module, const char *why)
{
    if (module->why_uncounted)
        return;
    module->why_uncounted = text_copy(why);
    module_each_row(module, function_follow_module);
}

void module_set_range_uncounted(struct module *module, elf_addr start, elf_addr end, const char *why,
                                bool is_doubt)
{
    size_t count = 0;
    const struct image_function *code = module_code(module, &count);
    for (size_t i = module_index_of(module, start); i < count && code[i].address.value < end.value; i++)
        function_set_watch(function_of_code(module, &code[i]), is_doubt ? WATCH_DOUBTED : WATCH_BROKEN, why);
}

int64_t function_believe(struct function *function, int64_t calls)
{
    if (is_possible_change(calls) && llabs(function->calls) < MOST_CALLS)
        return calls;
    function_set_uncounted(function, WHY_SCRIBBLED);
    return 0;
}

void function_add_calls(struct function *function, thread_ref thread, int64_t calls)
{
    struct ledger *ledger = function->module->ledger;
    if (ledger->is_first_hit) {
        function_set_uncounted(function, "it ran; --first-hit does not count how often");
        calls = !function->calls;
    }
    writer_add_calls(ledger->writer, thread, function_row(function), calls);
    ledger->functions_called -= function->calls > 0;
    function->calls += calls;
    ledger->functions_called += function->calls > 0;
    ledger->calls += (uint64_t)calls;
    function_keep_own_code(function, KEEP_IF_ROOM);
}

void function_keep_code(struct function *function, enum keeping how)
{
    if (function->keeping >= how)
        return;
    struct keeper *keeper = &function->module->ledger->keeper;
    struct keeper_queue *queue = how == KEEP_SURELY ? &keeper->surely : &keeper->if_room;
    function->keeping = (uint8_t)how;
    if (function->code || (function->module->image && strcmp(function->name, PLT_NAME) == 0))
        VEC_PUSH(&queue->functions, function);
}

void function_keep_own_code(struct function *function, enum keeping how)
{
    if (function->module->may_be_rebuilt)
        function_keep_code(function, how);
}

size_t function_store_code(struct function *function)
{
    struct module *module = function->module;
    if (function->keeping == KEEP_DONE)
        return 0;
    function->keeping = KEEP_DONE;
    if (!module->excerpter)
        module->excerpter = excerpter_open(module->image, module_source(module), module_transfers(module));
    AUTO_EXCERPT struct excerpt excerpt = excerpt_make(module->excerpter, function->code);
    if (++module->excerpts_made % EXCERPTS_PER_RELEASE == 1)
        image_release_pages(module->image);
    if (image_is_overwritten(module->image))
        return 0;
    return writer_set_excerpt(module->ledger->writer, function_row(function), &excerpt);
}

bool function_is_picked(const struct function *function)
{
    return function->is_picked;
}

bool function_keeps_sample(struct function *function, elf_addr address, uint64_t bias)
{
    const struct module *module = function->module;
    if (function->is_picked || filter_holds(module->ledger->filters, module->path, address, 1, bias))
        return true;
    /* Its row may have been written for another bias, or without a thought of its cold parts. */
    if (function->ref.value && !function->filtered_out)
        writer_set_filtered_out(module->ledger->writer, function->ref);
    function->filtered_out = true;
    return false;
}
