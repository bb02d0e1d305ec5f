#include "tracer/control/reserve.h"

#include "tracer/control/thread.h"
#include "tracer/space/placement.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
/* Below the shadow memory of AddressSanitizer, and in reach of a 32-bit displacement. */
#define LOW_MEMORY_END UINT64_C(0x7fff0000)
/* Where programs that are not position-independent begin. Next to nothing asks for an address below it. */
#define FIXED_PROGRAM_START UINT64_C(0x400000)
#define JUMP_REACH (2047 * MIB)
#define DATA_REACHED (256 * MIB)
#define ARENA_BYTES (16 * MIB)
#define ARENA_LEAST_BYTES (64 * KIB)
#define MUCH_CODE_BYTES (32 * MIB)
#define STUB_ALIGNMENT 8
#define CACHE_LINE 64

static run_addr heap_start(struct thread *thread)
{
    char stat[STAT_MAX];
    const char *field = thread_stat(thread, stat) ? proc_stat_field(stat, STAT_START_BRK) : NULL;
    return RUN_ADDR(field ? strtoull(field, NULL, 10) : 0);
}

/* Another thread may take the spot between our look and our call, hence the retries. */
static struct error *map_somewhere(struct remote *remote, const struct wish *wish, unsigned protection,
                                   struct spot *spot)
{
    for (int tries = 1;; tries++) {
        AUTO_MAPPINGS struct mappings mappings = {0};
        TRY(mappings_read(remote->thread->tid, &mappings));
        if (!placement_find(&mappings, heap_start(remote->thread), wish, spot))
            return error_new("its address space has no room where tripline needs it");
        struct error *error =
            REMOTE_CALL(remote, &spot->start.value, mmap, spot->start.value, spot->size, protection,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, UINT64_MAX, 0);
        if (!error || error->code != EEXIST || tries == 8)
            return error;
        error_free(error);
    }
}

static bool has_much_code(const struct mappings *mappings)
{
    uint64_t bytes = 0;
    VEC_EACH (mapping, &mappings->all)
        if (mapping->executable && mapping->file.inode)
            bytes += mapping->end.value - mapping->start.value;
    return bytes > MUCH_CODE_BYTES;
}

/* Every thread's slab is as large as the home. Lazily, only functions that run take a counter. A program at a
 * fixed address has to share the room below itself between the home and its stubs. */
static uint64_t home_bytes(const struct space *space, const struct mappings *mappings)
{
    bool is_crowded = mappings->all.count && mappings->all.items[0].start.value < LOW_MEMORY_END;
    if (selection_wants_details(space->controller->options->selection))
        return PAGE_BYTES + (is_crowded ? 3 * MIB - PAGE_BYTES : SLAB_BYTES_MAX);
    if (space->controller->options->edges)
        return PAGE_BYTES + (is_crowded ? 2 * MIB : 3 * MIB);
    if (space->controller->options->counting == COUNTING_EAGER || has_much_code(mappings))
        return PAGE_BYTES + (is_crowded ? 3 * MIB / 2 : 3 * MIB);
    return PAGE_BYTES + SLAB_BYTES_MIN;
}

struct error *reserve_journal(struct remote *remote)
{
    struct space *space = space_of(remote->thread);
    if (space->journal.start.value)
        return NULL;
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(remote->thread->tid, &mappings));
    uint64_t size = home_bytes(space, &mappings);
    struct wish low = {
        .high = {LOW_MEMORY_END}, .near = {FIXED_PROGRAM_START}, .size = size, .least_size = size};
    struct wish high = {.high = {UINT64_MAX},
                        .near = {UINT64_MAX},
                        .size = JOURNAL_BYTES,
                        .least_size = JOURNAL_BYTES,
                        .alignment = JOURNAL_ALIGNMENT};
    struct spot journal, home;
    TRY(map_somewhere(remote, &high, PROT_READ | PROT_EXEC, &journal));
    struct error *error = map_somewhere(remote, &low, PROT_READ | PROT_WRITE, &home);
    if (error) {
        error_free(REMOTE_CALL(remote, NULL, munmap, journal.start.value, journal.size));
        return error;
    }
    if (!journal_create(&space->journal, journal.start, home.start, (uint32_t)(home.size - HOME_SLAB)))
        return error_errno("cannot write to its memory");
    return NULL;
}

/* Stubs must reach the module's code, and the data that its first instructions refer to. */
static struct wish arena_wish(const struct module *module)
{
    elf_addr first, last;
    image_load_range(module->binary->image, &first, &last);
    uint64_t start = elf_to_run(first, module->bias).value, end = elf_to_run(last, module->bias).value;
    if (end > module->code_end.value + DATA_REACHED)
        end = module->code_end.value + DATA_REACHED;
    uint64_t high = start + JUMP_REACH;
    return (struct wish){.low = {end > JUMP_REACH ? end - JUMP_REACH : 0},
                         .high = {start < LOW_MEMORY_END && high > LOW_MEMORY_END && end < LOW_MEMORY_END
                                      ? LOW_MEMORY_END
                                      : high},
                         .near = {start},
                         .size = ARENA_BYTES,
                         .least_size = ARENA_LEAST_BYTES};
}

bool reserve_reaches(const struct module *module, run_addr start)
{
    struct wish wish = arena_wish(module);
    return start.value >= wish.low.value && start.value + STUB_MAX <= wish.high.value;
}

/* A small stub is kept within one cache line. */
static uint64_t aligned(uint64_t used, uint64_t size)
{
    uint64_t at = (used + STUB_ALIGNMENT - 1) / STUB_ALIGNMENT * STUB_ALIGNMENT;
    bool would_straddle = size <= CACHE_LINE / 2 && at % CACHE_LINE + size > CACHE_LINE;
    return would_straddle ? at + CACHE_LINE - at % CACHE_LINE : at;
}

static bool take_from_arenas(struct journal *journal, const struct module *module, uint64_t size,
                             run_addr *start)
{
    for (size_t i = 0; i < journal->header.arena_count; i++) {
        const struct arena *arena = &journal->header.arenas[i];
        uint64_t at = aligned(journal->arena_used[i], size);
        *start = run_plus(arena->start, at);
        if (at + size + STUB_MAX <= arena->size && reserve_reaches(module, *start)) {
            journal->arena_used[i] = at + size;
            return true;
        }
    }
    return false;
}

struct error *reserve_stub(struct thread *thread, const struct module *module, uint64_t size, run_addr *start)
{
    struct journal *journal = &space_of(thread)->journal;
    if (take_from_arenas(journal, module, size, start))
        return NULL;
    if (journal->header.arena_count == ARENAS_MAX)
        return error_new("its modules are spread too widely for the stubs to reach them");
    REMOTE_SCOPE(remote, thread);
    struct wish wish = arena_wish(module);
    wish.least_size += page_ceil(size);
    /* A jump that the program copies to fresh memory leads as far below the copy as its stub is below the
     * original. It can be mended only if it faults there, so it must clear the libraries' stubs. */
    if (wish.near.value > LOW_MEMORY_END + JUMP_REACH && wish.near.value < heap_start(thread).value)
        wish.high = RUN_ADDR(wish.near.value - 3 * ARENA_BYTES);
    struct spot spot;
    TRY(map_somewhere(&remote, &wish, PROT_READ | PROT_EXEC, &spot));
    if (!journal_add_arena(journal, (struct arena){spot.start, spot.size}) ||
        !take_from_arenas(journal, module, size, start))
        return error_new("there is no room for stubs in reach of it");
    return NULL;
}

bool reserve_holds(const struct space *space, run_addr address)
{
    const struct journal_header *header = &space->journal.header;
    for (size_t i = 0; i < header->arena_count; i++)
        if (address.value - header->arenas[i].start.value < header->arenas[i].size)
            return true;
    return false;
}
