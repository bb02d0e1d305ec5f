#include "tracer/front/hit_log.h"

struct probed_site {
    struct function *function;
    uint32_t probe;
    bool is_incomplete;
};

struct shrunk_hits {
    struct message header;
    uint32_t thread, count, size;
    uint8_t bytes[];
};

void hit_log_begin(struct hit_log *log, const user_probe_vec *probes, struct catalog *catalog)
{
    *log = (struct hit_log){.probes = probes, .catalog = catalog};
    for (size_t i = 0; probes && i < probes->count; i++)
        log->rows[i] = writer_add_probe(catalog->ledger->writer, probes->items[i].text);
}

static struct function *function_at(const struct hit_log *log, uint32_t binary, elf_addr entry)
{
    return module_function(catalog_binary(log->catalog, binary), entry);
}

static probe_site_ref site_of(struct hit_log *log, struct function *function, uint32_t probe)
{
    union map_value *known = map_put(&log->site_numbers, (uintptr_t)function * PROBES_MAX + probe);
    if (!known->number) {
        VEC_PUSH(&log->sites, (struct probed_site){.function = function, .probe = probe});
        known->number = log->sites.count;
    }
    return (probe_site_ref){(uint32_t)known->number};
}

static struct hit_row row_of(struct hit_log *log, const struct probe_hit *hit)
{
    const struct probe *probe = &log->probes->items[hit->probe];
    struct hit_row row = {.site = site_of(log, function_at(log, hit->binary, hit->entry), hit->probe),
                          .time_ns = hit->time_ns};
    for (size_t i = 0; i < probe->value_count; i++) {
        row.present |= (uint8_t)(1U << probe->values[i].source);
        row.values[probe->values[i].source] = hit->values[i];
    }
    return row;
}

struct message *hit_log_shrink(struct hit_log *log, const struct message_hits *message)
{
    AUTO_VEC struct hit_pack pack = {0};
    size_t words = sizeof(struct probe_hit) / sizeof *message->words + message->value_count;
    for (size_t i = 0; i < message->count; i++) {
        struct hit_row row = row_of(log, (const struct probe_hit *)(message->words + i * words));
        hit_pack_add(&pack, &row);
    }
    size_t size = sizeof(struct shrunk_hits) + pack.bytes.count;
    struct shrunk_hits *shrunk = alloc_zeroed(size, 1);
    *shrunk = (struct shrunk_hits){{(uint32_t)size, MESSAGE_HITS, message->header.time_ns},
                                   message->thread,
                                   message->count,
                                   (uint32_t)pack.bytes.count};
    if (pack.bytes.count)
        memcpy(shrunk->bytes, pack.bytes.items, pack.bytes.count);
    return &shrunk->header;
}

void hit_log_hear_shrunk(struct hit_log *log, struct tasks *tasks, const struct message *message,
                         uint64_t start_ns)
{
    const struct shrunk_hits *shrunk = (const struct shrunk_hits *)message;
    writer_add_hits(tasks->ledger->writer,
                    (struct hit_run){shrunk->bytes, shrunk->size, shrunk->count,
                                     tasks_row_of_serial(tasks, shrunk->thread), start_ns});
    log->recorded += shrunk->count;
}

static void write_site(const struct hit_log *log, probe_site_ref number, const char *why_incomplete)
{
    const struct probed_site *site = &log->sites.items[number.value - 1];
    writer_set_probe_site(log->catalog->ledger->writer, number, log->rows[site->probe],
                          function_row(site->function), why_incomplete);
}

/* `why` is NULL, or why their hits there are not whole. */
static void add_sites(struct hit_log *log, uint32_t binary, const struct wanted_function *wanted,
                      const char *why)
{
    for (uint32_t probe = 0; probe < PROBES_MAX; probe++) {
        if (!(wanted->probes >> probe & 1))
            continue;
        probe_site_ref site = site_of(log, function_at(log, binary, wanted->entry), probe);
        if (why) {
            log->sites.items[site.value - 1].is_incomplete = true;
            write_site(log, site, why);
        }
    }
}

static void hear_dropped(struct hit_log *log, const struct message_dropped *dropped)
{
    struct ledger *ledger = log->catalog->ledger;
    if (is_possible_change((int64_t)dropped->count)) {
        writer_add_dropped(ledger->writer, log->rows[dropped->probe], dropped->count);
        log->dropped += dropped->count;
    } else if (!log->was_scribbled_on) {
        log->was_scribbled_on = true;
        ledger_warn(ledger, "the program wrote over the probes' memory, so hits may be missing or wrong");
    }
}

void hit_log_hear(struct hit_log *log, const struct message *message)
{
    const void *body = message;
    if (message->type == MESSAGE_WANTED) {
        const struct message_wanted *wanted = body;
        for (uint32_t i = 0; i < wanted->count; i++)
            add_sites(log, wanted->binary, &wanted->functions[i], NULL);
    } else if (message->type == MESSAGE_NO_DETAILS) {
        const struct message_no_details *refusal = body;
        add_sites(log, refusal->binary, &refusal->function, refusal->why);
    } else if (message->type == MESSAGE_DROPPED) {
        hear_dropped(log, body);
    }
}

static void add_if_uncounted(struct hit_log *log, struct module *module, const struct image_function *code,
                             uint32_t probe)
{
    struct function *function = code ? module_function(module, code->address) : NULL;
    if (function && !function_is_counted(function))
        site_of(log, function, probe);
}

/* The controller names only what it watches. A probe that also matches other code has missed its hits. */
static void add_unwatched_sites(struct hit_log *log, struct module *module, uint32_t number)
{
    const struct probe *probe = &log->probes->items[number];
    if (probe->kind == PROBE_USDT) {
        VEC_EACH (usdt, image_usdts(module->image))
            if (probe_names_usdt(probe, usdt))
                add_if_uncounted(log, module, image_function_at(module->image, usdt->at), number);
        return;
    }
    size_t count = 0;
    const struct image_function *functions = image_functions(module->image, &count);
    for (size_t i = 0; i < count; i++)
        if (pattern_matches(&probe->pattern, module->image, &functions[i], module->bias))
            add_if_uncounted(log, module, &functions[i], number);
}

static void mark_tail_jumpers(struct hit_log *log, const struct details *details)
{
    for (uint32_t i = 0; i < log->sites.count; i++) {
        struct probed_site *site = &log->sites.items[i];
        if (site->is_incomplete || log->probes->items[site->probe].kind != PROBE_RETURN ||
            !details_saw_tail_jump(details, site->function))
            continue;
        site->is_incomplete = true;
        write_site(log, (probe_site_ref){i + 1},
                   "some of its calls left by a tail jump, and not by a return");
    }
}

void hit_log_write(struct hit_log *log, const struct details *details, bool is_last)
{
    mark_tail_jumpers(log, details);
    for (uint32_t probe = 0; is_last && log->probes && probe < log->probes->count; probe++)
        VEC_EACH (module, &log->catalog->modules)
            if ((*module)->image && ((*module)->is_mapped || (*module)->is_announced))
                add_unwatched_sites(log, *module, probe);
    while (log->sites_written < log->sites.count)
        write_site(log, (probe_site_ref){(uint32_t)++log->sites_written}, NULL);
}

struct probe_totals hit_log_total(const struct hit_log *log)
{
    uint32_t incomplete = 0;
    VEC_EACH (site, &log->sites)
        if (site->is_incomplete || !function_is_counted(site->function))
            incomplete |= 1U << site->probe;
    return (struct probe_totals){log->recorded, log->dropped, (uint32_t)__builtin_popcount(incomplete)};
}

void hit_log_free(struct hit_log *log)
{
    VEC_FREE(&log->sites);
    map_free(&log->site_numbers);
}
