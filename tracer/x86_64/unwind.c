/* libunwind interprets the unwind information, and libunwind-ptrace reads the registers. Three of their ways
 * are replaced:
 *
 * - They find a module's table by opening the path in /proc/PID/maps, which fails for a deleted file, the
 *   vdso and a static program. See unwind_table.h.
 * - They read memory with a system call for each word. Here it is one for each page.
 * - Where there is no information they try the frame pointer without saying so, and leave the stack pointer
 *   wrong. Here that step is checked and marked, and libunwind starts afresh after it. */
#include "tracer/stack/unwind.h"

#include "tracer/stack/unwind_table.h"

#include <libunwind-ptrace.h>

#define CACHED_PAGES 32
/* libunwind reads a table that was built here as if the process had it at this address. */
#define BUILT_TABLE_AT (UINT64_C(1) << 63)
/* Unlike UNW_ENOINFO, this does not make libunwind guess. */
#define NO_RULE (-UNW_EINVALIDIP)

/* Exported for libunwind-ptrace and perf, but in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table, unw_proc_info_t *info,
                        int needs_rules, void *argument);

/* Where a walk starts, if not at a stopped thread's registers. */
struct origin {
    unw_word_t ip, sp, fp;
    bool has_fp;
};

struct unwinder {
    struct memory memory;
    unw_addr_space_t space;
    struct mappings mappings;
    VEC(struct unwind_table) tables; /* by address */

    /* The rest lasts for one stack. */
    void *thread; /* libunwind-ptrace's handle, or NULL to use `origin` */
    struct origin origin;
    const struct unwind_table *searched;
    uint64_t page_starts[CACHED_PAGES]; /* 0: empty */
    uint8_t pages[CACHED_PAGES][PAGE_BYTES];
};

static bool read_word(struct unwinder *unwinder, uint64_t address, unw_word_t *word)
{
    uint64_t start = page_floor(address);
    if (!start || address - start > PAGE_BYTES - sizeof *word)
        return memory_read(unwinder->memory, RUN_ADDR(address), word, sizeof *word);
    size_t slot = start / PAGE_BYTES % CACHED_PAGES;
    if (unwinder->page_starts[slot] != start) {
        bool is_read = memory_read(unwinder->memory, RUN_ADDR(start), unwinder->pages[slot], PAGE_BYTES);
        unwinder->page_starts[slot] = is_read ? start : 0;
        if (!is_read)
            return false;
    }
    memcpy(word, unwinder->pages[slot] + (address - start), sizeof *word);
    return true;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int is_write,
                         void *argument)
{
    (void)space;
    struct unwinder *unwinder = argument;
    const struct unwind_table *table = unwinder->searched;
    if (is_write)
        return -UNW_EINVAL;
    if (table && table->built && (address - BUILT_TABLE_AT) / sizeof *word < table->count) {
        memcpy(word, &table->built[(address - BUILT_TABLE_AT) / sizeof *word], sizeof *word);
        return 0;
    }
    return read_word(unwinder, address, word) ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *word, int is_write,
                           void *argument)
{
    const struct unwinder *unwinder = argument;
    if (is_write)
        return -UNW_EREADONLYREG;
    if (unwinder->thread)
        return _UPT_access_reg(space, number, word, false, unwinder->thread);
    if (number == UNW_X86_64_RIP)
        *word = unwinder->origin.ip;
    else if (number == UNW_X86_64_RSP)
        *word = unwinder->origin.sp;
    else if (number == UNW_X86_64_RBP && unwinder->origin.has_fp)
        *word = unwinder->origin.fp;
    else
        return -UNW_EBADREG;
    return 0;
}

static int find_rules(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info, int needs_rules,
                      void *argument)
{
    struct unwinder *unwinder = argument;
    size_t index = VEC_PARTITION_POINT(&unwinder->tables, table, table->end.value <= ip);
    if (index == unwinder->tables.count || unwinder->tables.items[index].start.value > ip)
        return NO_RULE;
    const struct unwind_table *table = unwinder->searched = &unwinder->tables.items[index];
    unw_dyn_info_t where = {.start_ip = table->start.value,
                            .end_ip = table->end.value,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = table->base.value,
                                      .table_len = table->count,
                                      .table_data = table->built ? BUILT_TABLE_AT : table->entries.value}};
    int result = search_unwind_table(space, ip, &where, info, needs_rules, argument);
    unwinder->searched = NULL;
    return result == -UNW_ENOINFO ? NO_RULE : result;
}

static void keep_rules(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument; /* libunwind frees those that it has parsed */
}

static int find_no_registered_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)argument;
    *list = 0;
    return -UNW_ENOINFO;
}

struct unwinder *unwinder_create(struct memory memory)
{
    unw_accessors_t accessors = {.find_proc_info = find_rules,
                                 .put_unwind_info = keep_rules,
                                 .get_dyn_info_list_addr = find_no_registered_code,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    struct unwinder *unwinder = NEW(struct unwinder);
    unwinder->memory = memory;
    unwinder->space = unw_create_addr_space(&accessors, 0);
    if (!unwinder->space)
        abort(); /* out of memory */
    unw_set_caching_policy(unwinder->space, UNW_CACHE_GLOBAL);
    return unwinder;
}

static void forget(struct unwinder *unwinder)
{
    VEC_EACH (table, &unwinder->tables)
        free(table->built);
    VEC_FREE(&unwinder->tables);
    mappings_free(&unwinder->mappings);
    unw_flush_cache(unwinder->space, 0, 0);
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    forget(unwinder);
    unw_destroy_addr_space(unwinder->space);
    free(unwinder);
}

struct error *unwinder_refresh(struct unwinder *unwinder, pid_t tid)
{
    struct mappings fresh = {0};
    TRY(mappings_read(tid, &fresh));
    if (!fresh.all.count) {
        mappings_free(&fresh);
        return error_new("thread %d has exited", tid);
    }
    forget(unwinder);
    unwinder->mappings = fresh;
    VEC_EACH (mapping, &fresh.all) {
        struct unwind_table table;
        if (mapping->executable && unwind_table_find(unwinder->memory, tid, &fresh, mapping, &table))
            VEC_PUSH(&unwinder->tables, table);
    }
    return NULL;
}

const struct mappings *unwinder_mappings(const struct unwinder *unwinder)
{
    return &unwinder->mappings;
}

static bool is_code(const struct unwinder *unwinder, run_addr address)
{
    const struct mapping *mapping = mappings_find(&unwinder->mappings, address);
    return mapping && mapping->executable;
}

/* A register that is no frame pointer seldom points up the same stack, at a word beside a code address. */
static bool step_by_frame_pointer(struct unwinder *unwinder, unw_cursor_t *cursor, struct stack_frame *caller)
{
    unw_word_t sp = 0, fp = 0, outer_fp = 0, ip = 0;
    if (unw_get_reg(cursor, UNW_REG_SP, &sp) < 0 || unw_get_reg(cursor, UNW_X86_64_RBP, &fp) < 0 || fp < sp ||
        mappings_find(&unwinder->mappings, RUN_ADDR(fp)) !=
            mappings_find(&unwinder->mappings, RUN_ADDR(sp)) ||
        !read_word(unwinder, fp, &outer_fp) || !read_word(unwinder, fp + sizeof fp, &ip) ||
        !is_code(unwinder, RUN_ADDR(ip - 1)))
        return false;
    *caller = (struct stack_frame){RUN_ADDR(ip), .is_return = true, .is_guessed = true};
    unwinder->thread = NULL;
    unwinder->origin = (struct origin){ip - 1, fp + 2 * sizeof fp, outer_fp, true};
    return unw_init_remote(cursor, unwinder->space, unwinder) == 0;
}

/* The outermost frame says that its return address is nowhere. A mere 0 there may be damage. */
static bool has_left_outermost(unw_cursor_t *cursor)
{
    unw_save_loc_t place;
    return unw_get_save_loc(cursor, UNW_REG_IP, &place) == 0 && place.type == UNW_SLT_NONE;
}

/* Finds the caller of the stack's last frame, or else sets the stack's end. */
static bool step(struct unwinder *unwinder, unw_cursor_t *cursor, struct stack *stack,
                 struct stack_frame *caller)
{
    int result = unw_step(cursor);
    if (result == NO_RULE) {
        stack->end = STACK_NO_RULE;
        return step_by_frame_pointer(unwinder, cursor, caller);
    }
    unw_word_t ip = 0;
    if (result < 0 || unw_get_reg(cursor, UNW_REG_IP, &ip) < 0) {
        stack->end = STACK_UNREADABLE;
        return false;
    }
    bool was_signal = unw_is_signal_frame(cursor) > 0; /* it tells of the frame that was left */
    if (was_signal) {
        stack->frames.items[stack->frames.count - 1].is_signal = true;
        stack->frames.items[stack->frames.count - 1].is_return = false;
    }
    *caller = (struct stack_frame){RUN_ADDR(ip), .is_return = !was_signal};
    stack->end = !ip && has_left_outermost(cursor) ? STACK_WHOLE : STACK_BAD_ADDRESS;
    return is_code(unwinder, stack_frame_site(caller));
}

static void walk(struct unwinder *unwinder, struct stack *stack)
{
    memset(unwinder->page_starts, 0, sizeof unwinder->page_starts);
    stack->frames.count = 0;
    stack->end = STACK_UNREADABLE;
    unw_cursor_t cursor;
    struct stack_frame frame = {0};
    if (unw_init_remote(&cursor, unwinder->space, unwinder) < 0 ||
        unw_get_reg(&cursor, UNW_REG_IP, &frame.address.value) < 0)
        return;
    do {
        if (stack->frames.count == STACK_DEPTH_MAX) {
            stack->end = STACK_TOO_DEEP;
            return;
        }
        VEC_PUSH(&stack->frames, frame);
    } while (step(unwinder, &cursor, stack, &frame));
}

void unwind_thread(struct unwinder *unwinder, pid_t tid, struct stack *stack)
{
    void *thread = unwinder->thread = _UPT_create(tid);
    if (!thread)
        abort(); /* out of memory */
    walk(unwinder, stack);
    _UPT_destroy(thread);
}

void unwind_from(struct unwinder *unwinder, run_addr ip, run_addr sp, struct stack *stack)
{
    unwinder->thread = NULL;
    unwinder->origin = (struct origin){.ip = ip.value, .sp = sp.value};
    walk(unwinder, stack);
}
