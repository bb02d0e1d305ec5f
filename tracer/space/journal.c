#include "tracer/space/journal.h"

#define MAGIC "tripline"
#define ENTRIES_PER_PAGE ((PAGE_BYTES - PAGE_ENTRIES) / ENTRY_SIZE)
#define PAGES_MAX ((JOURNAL_BYTES - RUNTIME_PAGES_AT) / PAGE_BYTES)
#define PHASE_SHIFT 4
#define ENDED_GUARD 1 /* an end that nothing is below, and that does not end the list */

struct undo_entry {
    int32_t offset; /* from the page's base */
    uint8_t length_and_phase;
    uint8_t before[EDIT_MAX];
    uint8_t after[EDIT_CHECKED];
};

/* Entries end at the first one of zeroes. A write within one page is never cut short. */
struct journal_page {
    uint32_t kind;
    struct journal_owner owner;
    union {
        struct undo_entry undo;
        struct known_stub stub;
    } entries[ENTRIES_PER_PAGE];
};

_Static_assert(sizeof(struct journal_page) == PAGE_BYTES, "a page");
_Static_assert(sizeof(struct undo_entry) == ENTRY_SIZE && sizeof(struct known_stub) == ENTRY_SIZE, "entries");
_Static_assert(offsetof(struct journal_page, owner.base) == PAGE_BASE, "runtime.h");
_Static_assert(offsetof(struct undo_entry, before) == ENTRY_BEFORE, "runtime.h");
_Static_assert(offsetof(struct journal_header, home) == HEADER_HOME, "runtime.h");
_Static_assert(offsetof(struct journal_header, page_count) == HEADER_PAGE_COUNT, "runtime.h");
_Static_assert(offsetof(struct journal_header, watches) == HEADER_WATCHES, "runtime.h");
_Static_assert(offsetof(struct journal_header, edge_bytes) == HEADER_EDGE_BYTES, "runtime.h");
_Static_assert(offsetof(struct journal_header, is_shared) == HEADER_IS_SHARED, "runtime.h");
_Static_assert(offsetof(struct journal_header, timing.histograms) == HEADER_HISTOGRAMS, "runtime.h");
_Static_assert(offsetof(struct journal_header, timing.starts) == HEADER_STARTS, "runtime.h");
_Static_assert(offsetof(struct journal_header, timing.ns_per_tick) == HEADER_NS_PER_TICK, "runtime.h");
_Static_assert(offsetof(struct journal_header, timing.hit_bytes) == HEADER_HIT_BYTES, "runtime.h");
_Static_assert(PHASE_LAST < 1 << (8 - PHASE_SHIFT), "an entry's phase");
_Static_assert(offsetof(struct journal_header, guarded) == HEADER_GUARDED, "runtime.h");
_Static_assert(offsetof(struct home_state, wanted.flags) == HOME_FLAGS, "runtime.h");
_Static_assert(offsetof(struct home_state, net_ran) == HOME_NET_RAN, "runtime.h");
_Static_assert(offsetof(struct home_state, lock) == HOME_LOCK, "runtime.h");

#define STORE_FIELD(journal, field)                                                                     \
    memory_write((journal)->memory, run_plus((journal)->start, offsetof(struct journal_header, field)), \
                 &(journal)->header.field, sizeof((journal)->header.field))

static size_t runtime_offset(const uint8_t *label)
{
    return (uintptr_t)label - (uintptr_t)runtime_start;
}

static uint64_t runtime_version(void)
{
    return hash_bytes(sizeof(struct journal_header), runtime_start, runtime_offset(runtime_end));
}

static run_addr page_address(const struct journal *journal, size_t index)
{
    return run_plus(journal->start, RUNTIME_PAGES_AT + index * PAGE_BYTES);
}

static bool read_page(const struct journal *journal, size_t index, struct journal_page *page)
{
    return memory_read(journal->memory, page_address(journal, index), page, sizeof *page);
}

static void remember_stub(struct journal *journal, struct known_stub stub)
{
    uint64_t start = (uint64_t)stub.start_in_words * sizeof(uint64_t);
    map_put(&journal->stubs, stub.key)->number = start;
    for (size_t i = 0; i < journal->header.arena_count; i++) {
        uint64_t end = start + stub.size - journal->header.arenas[i].start.value;
        if (end <= journal->header.arenas[i].size && end > journal->arena_used[i])
            journal->arena_used[i] = end;
    }
}

/* A power of two, and no more than two thirds. */
static uint32_t table_bytes(uint32_t slab_bytes)
{
    uint32_t bytes = PAGE_BYTES;
    while (bytes * 3 <= slab_bytes)
        bytes *= 2;
    return bytes;
}

/* The target can write anything over its journal. That may cost it its own code, but must not harm us. */
static bool is_sound(const struct journal_header *header)
{
    return memcmp(header->magic, MAGIC, sizeof header->magic) == 0 && header->version == runtime_version() &&
           header->page_count <= PAGES_MAX && header->arena_count <= ARENAS_MAX &&
           !header->guarded[GUARDED_MAX].end.value && header->slab_bytes >= SLAB_BYTES_MIN &&
           header->slab_bytes <= SLAB_BYTES_MAX && header->slab_bytes % PAGE_BYTES == 0 &&
           header->edge_bytes == table_bytes(header->slab_bytes) + EDGES_TAIL_BYTES;
}

static bool load(struct journal *journal, run_addr start)
{
    struct journal_header header;
    if (!memory_read(journal->memory, start, &header, sizeof header) || !is_sound(&header))
        return false;
    journal->start = start;
    journal->header = header;
    struct journal_page page;
    for (size_t i = 0; i < header.page_count && read_page(journal, i, &page); i++) {
        struct page_use use = {.kind = page.kind, .used = ENTRIES_PER_PAGE, .base = page.owner.base};
        if (page.kind == PAGE_STUBS)
            for (use.used = 0; use.used < ENTRIES_PER_PAGE && page.entries[use.used].stub.size; use.used++)
                remember_stub(journal, page.entries[use.used].stub);
        VEC_PUSH(&journal->pages, use);
    }
    return true;
}

bool journal_find(struct journal *journal, const struct mappings *mappings)
{
    VEC_EACH (mapping, &mappings->all) {
        if (mapping->file.inode || !mapping->executable || mapping->writable)
            continue;
        uint64_t at = mapping->start.value / JOURNAL_ALIGNMENT * JOURNAL_ALIGNMENT + PAGE_BYTES;
        for (; at < mapping->end.value && mapping->end.value - at >= JOURNAL_BYTES; at += JOURNAL_ALIGNMENT)
            if (at >= mapping->start.value && load(journal, RUN_ADDR(at)))
                return true;
    }
    return false;
}

bool journal_create(struct journal *journal, run_addr start, run_addr home, uint32_t slab_bytes)
{
    struct journal_header header = {.version = runtime_version(),
                                    .home = home,
                                    .slab_bytes = slab_bytes,
                                    .edge_bytes = table_bytes(slab_bytes) + EDGES_TAIL_BYTES};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    if (!memory_write(journal->memory, run_plus(start, RUNTIME_CODE_AT), runtime_start,
                      runtime_offset(runtime_end)) ||
        !memory_write(journal->memory, start, &header, sizeof header))
        return false;
    journal->start = start;
    journal->header = header;
    return true;
}

struct journal journal_clone(const struct journal *parent, struct memory memory)
{
    struct journal child = *parent;
    child.memory = memory;
    VEC_CLONE(&child.pages, &parent->pages);
    child.stubs = map_clone(&parent->stubs);
    return child;
}

void journal_free(struct journal *journal)
{
    VEC_FREE(&journal->pages);
    map_free(&journal->stubs);
    *journal = (struct journal){.memory = journal->memory};
}

run_addr journal_routine(const struct journal *journal, const uint8_t *label)
{
    return run_plus(journal->start, RUNTIME_CODE_AT + runtime_offset(label));
}

bool journal_set_watches(struct journal *journal, uint32_t watches)
{
    journal->header.watches = watches;
    return STORE_FIELD(journal, watches);
}

bool journal_set_shared(struct journal *journal, bool is_shared)
{
    journal->header.is_shared = is_shared;
    return STORE_FIELD(journal, is_shared);
}

bool journal_set_timing(struct journal *journal, struct journal_timing timing)
{
    journal->header.timing = timing;
    return STORE_FIELD(journal, timing);
}

bool journal_set_hooks(struct journal *journal, struct arena hooks)
{
    journal->header.hooks = hooks;
    return STORE_FIELD(journal, hooks);
}

bool journal_add_arena(struct journal *journal, struct arena arena)
{
    journal->header.arenas[journal->header.arena_count++] = arena;
    return STORE_FIELD(journal, arenas) && STORE_FIELD(journal, arena_count);
}

bool journal_guard(struct journal *journal, struct guarded range)
{
    for (size_t i = 0; i < GUARDED_MAX; i++)
        if (journal->header.guarded[i].end.value <= ENDED_GUARD) {
            journal->header.guarded[i] = range;
            return STORE_FIELD(journal, guarded);
        }
    return false;
}

void journal_unguard(struct journal *journal, run_addr start)
{
    for (struct guarded *range = journal->header.guarded; range->end.value; range++)
        if (!start.value || range->start.value == start.value)
            range->end.value = ENDED_GUARD;
    STORE_FIELD(journal, guarded);
}

void journal_step(struct journal *journal)
{
    journal->header.generation++;
    STORE_FIELD(journal, generation);
}

bool journal_is_current(const struct journal *journal)
{
    uint64_t generation = 0;
    run_addr field = run_plus(journal->start, offsetof(struct journal_header, generation));
    return memory_read(journal->memory, field, &generation, sizeof generation) &&
           generation == journal->header.generation;
}

/* A page of this owner's with room, else a retired one, else a new one. */
static size_t choose_page(const struct journal *journal, uint32_t kind, run_addr base)
{
    size_t choice = journal->pages.count;
    for (size_t i = journal->pages.count; i-- > 0;) {
        const struct page_use *use = &journal->pages.items[i];
        if (use->kind == kind && use->base.value == base.value && use->used < ENTRIES_PER_PAGE)
            return i;
        if (use->kind == PAGE_RETIRED)
            choice = i;
    }
    return choice;
}

static bool start_page(struct journal *journal, size_t index, uint32_t kind, struct journal_owner owner)
{
    struct journal_page page = {.kind = kind, .owner = owner};
    if (index == PAGES_MAX ||
        !memory_write(journal->memory, page_address(journal, index), &page, sizeof page))
        return false;
    if (index == journal->pages.count)
        VEC_PUSH(&journal->pages, (struct page_use){0});
    journal->pages.items[index] = (struct page_use){.kind = kind, .base = owner.base};
    journal->header.page_count = (uint32_t)journal->pages.count;
    return STORE_FIELD(journal, page_count);
}

static bool append(struct journal *journal, uint32_t kind, struct journal_owner owner, const void *entries,
                   size_t count)
{
    for (const uint8_t *next = entries; count;) {
        size_t index = choose_page(journal, kind, owner.base);
        bool is_open = index < journal->pages.count && journal->pages.items[index].kind == kind;
        if (!is_open && !start_page(journal, index, kind, owner))
            return false;
        struct page_use *use = &journal->pages.items[index];
        size_t taken = count < ENTRIES_PER_PAGE - use->used ? count : ENTRIES_PER_PAGE - use->used;
        run_addr at = run_plus(page_address(journal, index), PAGE_ENTRIES + (size_t)use->used * ENTRY_SIZE);
        if (!memory_write(journal->memory, at, next, taken * ENTRY_SIZE))
            return false;
        use->used += (uint32_t)taken;
        next += taken * ENTRY_SIZE;
        count -= taken;
    }
    return true;
}

bool journal_log_edits(struct journal *journal, struct journal_owner owner, const edit_vec *edits)
{
    AUTO_FREE struct undo_entry *entries = alloc_zeroed(edits->count, sizeof *entries);
    for (size_t i = 0; i < edits->count; i++) {
        const struct edit *edit = &edits->items[i];
        entries[i].offset = (int32_t)(edit->address.value - owner.base.value);
        entries[i].length_and_phase = (uint8_t)(edit->length | edit->phase << PHASE_SHIFT);
        memcpy(entries[i].before, edit->before, sizeof entries[i].before);
        memcpy(entries[i].after, edit->after, sizeof entries[i].after);
    }
    return append(journal, PAGE_LIVE, owner, entries, edits->count);
}

bool journal_log_stubs(struct journal *journal, const struct known_stub *stubs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        remember_stub(journal, stubs[i]);
    return append(journal, PAGE_STUBS, (struct journal_owner){0}, stubs, count);
}

bool journal_owner_is_mapped(struct journal_owner owner, const struct mappings *mappings)
{
    const struct mapping *mapping = mappings_find(mappings, owner.base);
    if (!mapping || mapping->shared)
        return false;
    bool is_copy = !mapping->file.inode || !strcmp(mapping->path, "/anon_hugepage");
    return file_id_equal(mapping->file, owner.file) || (is_copy && mapping->executable);
}

static void read_entries(const struct journal_page *page, edit_vec *edits)
{
    for (size_t i = 0; i < ENTRIES_PER_PAGE; i++) {
        const struct undo_entry *entry = &page->entries[i].undo;
        struct edit edit = {.address = run_plus(page->owner.base, (uint64_t)(int64_t)entry->offset),
                            .length = entry->length_and_phase & ENTRY_LENGTH_MASK,
                            .phase = entry->length_and_phase >> PHASE_SHIFT};
        if (!edit.length || edit.length > EDIT_MAX)
            return;
        memcpy(edit.before, entry->before, sizeof entry->before);
        memcpy(edit.after, entry->after, sizeof entry->after);
        VEC_PUSH(edits, edit);
    }
}

void journal_read_edits(const struct journal *journal, const struct mappings *mappings, edit_vec *edits)
{
    struct journal_page page;
    for (size_t i = 0; i < journal->pages.count; i++)
        if (journal->pages.items[i].kind == PAGE_LIVE && read_page(journal, i, &page) &&
            journal_owner_is_mapped(page.owner, mappings))
            read_entries(&page, edits);
}

bool journal_has_edits(const struct journal *journal)
{
    VEC_EACH (use, &journal->pages)
        if (use->kind == PAGE_LIVE)
            return true;
    return false;
}

void journal_retire(struct journal *journal, run_addr base)
{
    journal_unguard(journal, base);
    for (size_t i = 0; i < journal->pages.count; i++) {
        struct page_use *use = &journal->pages.items[i];
        if (use->kind == PAGE_LIVE && (!base.value || use->base.value == base.value)) {
            use->kind = PAGE_RETIRED;
            memory_write(journal->memory, page_address(journal, i), &use->kind, sizeof use->kind);
        }
    }
}
