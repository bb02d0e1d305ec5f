// The journal that an earlier recording has left in a target, which may have written anything over it. The
// input is a list of such writes. A file stands in for the target's memory.
#include "tests/fuzz/fuzz.h"
#include "tracer/space/journal.h"

#define CODE_AT UINT64_C(0x100000)
#define CODE_BYTES UINT64_C(0x2000)
#define JOURNAL_AT (JOURNAL_ALIGNMENT + PAGE_BYTES)
#define MAPS                                   \
    "100000-102000 r-xp 00000000 00:01 7 /a\n" \
    "201000-2201000 r-xp 00000000 00:00 0\n"
#define PAGES_USED 4
#define EDITS 8

struct scribble {
    uint8_t page, word;
    uint8_t bytes[4];
};

static void leave_journal(struct memory memory, const struct mappings *mappings)
{
    struct journal journal = {.memory = memory};
    struct journal_owner owner = {RUN_ADDR(CODE_AT), mappings->all.items[0].file};
    AUTO_VEC edit_vec edits = {0};
    for (uint64_t i = 0; i < EDITS; i++)
        VEC_PUSH(&edits, (struct edit){RUN_ADDR(CODE_AT + i * 1023), 5, PHASE_SITE, {0}, {0xe9, 1, 2, 3, 4}});
    const struct known_stub stub = known_stub_at(1, RUN_ADDR(0x10000), 20);
    REQUIRE(journal_create(&journal, RUN_ADDR(JOURNAL_AT), RUN_ADDR(0x20000), SLAB_BYTES_MIN) &&
            journal_add_arena(&journal, (struct arena){RUN_ADDR(0x10000), PAGE_BYTES}) &&
            journal_guard(&journal, (struct guarded){owner.base, run_plus(owner.base, CODE_BYTES)}) &&
            journal_log_stubs(&journal, &stub, 1) && journal_log_edits(&journal, owner, &edits) &&
            edits_apply(memory, &edits));
    journal_free(&journal);
}

static bool undo(struct memory memory, const struct mappings *mappings)
{
    CLEANUP(journal_free) struct journal journal = {.memory = memory};
    if (!journal_find(&journal, mappings))
        return false;
    AUTO_VEC edit_vec edits = {0};
    journal_read_edits(&journal, mappings, &edits);
    edits_undo(memory, &edits);
    journal_guard(&journal, (struct guarded){RUN_ADDR(CODE_AT), RUN_ADDR(CODE_AT + CODE_BYTES)});
    journal_retire(&journal, RUN_ADDR(0));
    REQUIRE(!journal_has_edits(&journal) && journal.header.edge_bytes < journal.header.slab_bytes);
    for (size_t i = 0; i < journal.header.arena_count; i++)
        REQUIRE(journal.arena_used[i] <= journal.header.arenas[i].size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(memory_close) struct memory memory = {.fd = memfd_create("memory", MFD_CLOEXEC)};
    REQUIRE(ftruncate(memory.fd, (off_t)(JOURNAL_AT + JOURNAL_BYTES)) == 0);
    AUTO_MAPPINGS struct mappings mappings = {0};
    mappings_parse(strdup(MAPS), &mappings);
    leave_journal(memory, &mappings);

    struct scribble scribble;
    for (size_t at = 0; at + sizeof scribble <= size; at += sizeof scribble) {
        memcpy(&scribble, data + at, sizeof scribble);
        uint64_t offset = scribble.page % PAGES_USED * PAGE_BYTES + scribble.word * sizeof scribble.bytes;
        memory_write(memory, RUN_ADDR(JOURNAL_AT + offset), scribble.bytes, sizeof scribble.bytes);
    }

    bool is_found = undo(memory, &mappings);
    if (size < sizeof scribble) {
        static const uint8_t original[CODE_BYTES];
        uint8_t code[CODE_BYTES];
        REQUIRE(is_found && memory_read(memory, RUN_ADDR(CODE_AT), code, sizeof code) &&
                memcmp(code, original, sizeof code) == 0);
    }
    return 0;
}
