#include "tracer/space/edits.h"

#include "base/sort.h"
#include "patcher/x86_64/opcodes.h"

#define RUN_BYTES (16 * PAGE_BYTES)

static uint64_t key_for_applying(const void *item)
{
    const struct edit *edit = item;
    return (uint64_t)edit->phase << 60 | edit->address.value;
}

static uint64_t key_for_undoing(const void *item)
{
    const struct edit *edit = item;
    return (uint64_t)(PHASE_LAST - edit->phase) << 60 | edit->address.value;
}

/* The longest edit at an address goes first: the int3 under a half-written jump must not go on its own. */
static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(((const struct edit *)right)->length, ((const struct edit *)left)->length);
}

static uint64_t edit_end(const struct edit *edit)
{
    return edit->address.value + edit->length;
}

static bool straddles_pages(const struct edit *edit)
{
    return page_floor(edit->address.value) != page_floor(edit_end(edit) - 1);
}

/* How many edits go in one write. It touches no page without an edit, which would cost the target a copy of
 * that page. SIGKILL can cut a write short between pages, so an edit across two goes alone. */
static size_t run_length(const struct edit *first, size_t available, uint64_t *end)
{
    size_t count = 1;
    *end = edit_end(first);
    for (; count < available && !straddles_pages(first); count++) {
        const struct edit *next = first + count;
        if (next->phase != first->phase || straddles_pages(next) ||
            page_floor(next->address.value) > page_ceil(*end) ||
            edit_end(next) - first->address.value > RUN_BYTES)
            break;
        if (edit_end(next) > *end)
            *end = edit_end(next);
    }
    return count;
}

static bool rewrite(struct memory memory, const edit_vec *edits,
                    void (*change)(const struct edit *, uint8_t *))
{
    AUTO_FREE uint8_t *bytes = alloc_resize(NULL, RUN_BYTES, 1);
    bool whole = true;
    for (size_t done = 0, count; done < edits->count; done += count) {
        const struct edit *first = &edits->items[done];
        uint64_t end = 0;
        count = run_length(first, edits->count - done, &end);
        if (!memory_read(memory, first->address, bytes, end - first->address.value)) {
            whole = false;
            continue;
        }
        for (size_t i = 0; i < count; i++)
            change(first + i, bytes + (first[i].address.value - first->address.value));
        whole &= memory_write(memory, first->address, bytes, end - first->address.value);
    }
    return whole;
}

static void make(const struct edit *edit, uint8_t *code)
{
    memcpy(code, edit->after, edit->length);
}

static void take_back(const struct edit *edit, uint8_t *code)
{
    size_t checked = edit->length < EDIT_CHECKED ? edit->length : EDIT_CHECKED;
    if (code[0] == OP_INT3 || memcmp(code, edit->after, checked) == 0)
        memcpy(code, edit->before, edit->length);
}

bool edits_apply(struct memory memory, edit_vec *edits)
{
    VEC_SORT_BY(edits, key_for_applying, compare_lengths);
    return rewrite(memory, edits, make);
}

bool edits_undo(struct memory memory, edit_vec *edits)
{
    VEC_SORT_BY(edits, key_for_undoing, compare_lengths);
    return rewrite(memory, edits, take_back);
}

/* An int3 guards the instruction while its other bytes change, and then becomes its first byte. So every
 * write that a core can run into is of one byte. */
static bool apply_live(struct memory memory, const struct edit *edit)
{
    static const uint8_t guard = OP_INT3;
    size_t last = edit->length - 1U;
    if (edit->phase == PHASE_ISLAND || edit->phase == PHASE_RELAY)
        return memory_write(memory, edit->address, edit->after, edit->length);
    if (edit->phase == PHASE_SWITCH)
        return memory_write(memory, edit->address, edit->after, 1);
    if (edit->phase == PHASE_REDIRECT && memcmp(edit->before, edit->after, last) == 0)
        return memory_write(memory, run_plus(edit->address, last), edit->after + last, 1);
    if (edit->phase == PHASE_REDIRECT && !memory_write(memory, edit->address, &guard, 1))
        return false;
    return (!last || memory_write(memory, run_plus(edit->address, 1), edit->after + 1, last)) &&
           memory_write(memory, edit->address, edit->after, 1);
}

bool edits_apply_live(struct memory memory, const edit_vec *edits)
{
    VEC_EACH (edit, edits)
        if (!apply_live(memory, edit))
            return false;
    return true;
}

static void put_guard(const struct edit *edit, uint8_t *code)
{
    (void)edit;
    code[0] = OP_INT3;
}

static void make_behind_guard(const struct edit *edit, uint8_t *code)
{
    memcpy(code + 1, edit->after + 1, edit->length - 1U);
}

bool edits_apply_guarded(struct memory memory, edit_vec *edits)
{
    VEC_SORT_BY(edits, key_for_applying, compare_lengths);
    bool is_guarded = rewrite(memory, edits, put_guard);
    bool is_made = is_guarded && rewrite(memory, edits, make_behind_guard);
    return rewrite(memory, edits, is_guarded ? make : take_back) && is_made;
}

bool edits_apply_doors(struct memory memory, edit_vec *edits)
{
    VEC_SORT_BY(edits, key_for_applying, compare_lengths);
    AUTO_VEC edit_vec doors = {0};
    VEC_EACH (edit, edits)
        if (!edit_is_island(edit))
            VEC_PUSH(&doors, *edit);
    bool is_made = rewrite(memory, &doors, put_guard);
    for (size_t first = 0, next = 0; is_made && first < edits->count; first = next) {
        while (next < edits->count && edits->items[next].phase == edits->items[first].phase)
            next++;
        edit_vec phase = {edits->items + first, next - first, next - first};
        is_made =
            edit_is_island(phase.items) ? rewrite(memory, &phase, make) : edits_apply_guarded(memory, &phase);
    }
    if (!is_made)
        edits_undo(memory, edits);
    return is_made;
}
