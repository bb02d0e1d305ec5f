#include "cli/cli.h"
#include "cli/reading.h"
#include "report/text/text.h"
#include "tracer/stack/places.h"

#include <inttypes.h>

static const char *describe_state(char state)
{
    switch (state) {
    case 'R':
        return "running";
    case 'S':
    case 'I':
        return "sleeping";
    case 'D':
        return "uninterruptible";
    case 'T':
    case 't':
        return "stopped";
    default:
        return "exiting";
    }
}

_Static_assert(STACK_DEPTH_MAX == 16384, "why_cut_short() names the number");

/* NULL for a whole stack. */
static const char *why_cut_short(struct places *places, const struct thread_stack *thread)
{
    static const char *const reasons[] = {
        [STACK_WHOLE] = NULL,
        [STACK_TOO_DEEP] = "only the innermost 16,384 frames are read",
        [STACK_NO_RULE] = "the last frame has neither unwind information nor a frame pointer",
        [STACK_UNREADABLE] = "what the last frame saved cannot be read",
        [STACK_BAD_ADDRESS] = "the last frame returns to no code; the stack may be damaged",
    };
    const struct stack *stack = &thread->stack;
    if (thread->is_stuck)
        return "the thread is stuck in the kernel, or frozen, and cannot be stopped to read more";
    if (stack->end == STACK_NO_RULE &&
        places_is_outermost(places, &stack->frames.items[stack->frames.count - 1]))
        return NULL;
    return reasons[stack->end];
}

static void print_text(const char *before, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text);
    printf("%s%s", before, harmless);
}

static void print_frame(struct places *places, size_t depth, const struct stack_frame *frame)
{
    struct place place = places_find(places, frame);
    printf("  #%-3zu 0x%012" PRIx64 " %c", depth, frame->address.value, frame->is_guessed ? '~' : ' ');
    print_text("", place.function);
    print_text("  in ", place.module);
    if (place.source.file) {
        print_text("  at ", place.source.file);
        printf(":%" PRIu32, place.source.line);
    }
    putchar('\n');
    free(place.function);
}

static bool is_same(const struct thread_stack *a, const struct thread_stack *b)
{
    if (a->stack.frames.count != b->stack.frames.count || a->stack.end != b->stack.end)
        return false;
    for (size_t i = 0; i < a->stack.frames.count; i++)
        if (a->stack.frames.items[i].address.value != b->stack.frames.items[i].address.value)
            return false;
    return true;
}

static void print_thread(struct places *places, const struct thread_stack *thread)
{
    const struct thread_stack *first = places->snapshot->threads.items;
    printf("%sThread %d", thread == first ? "" : "\n", thread->tid);
    print_text(" \"", thread->name);
    printf("\", %s\n", describe_state(thread->state));
    while (!is_same(first, thread))
        first++;
    if (first != thread && thread->stack.frames.count)
        printf("  the same stack as thread %d\n", first->tid);
    else
        for (size_t depth = 0; depth < thread->stack.frames.count; depth++)
            print_frame(places, depth, &thread->stack.frames.items[depth]);
    const char *why = why_cut_short(places, thread);
    if (why)
        printf("  cut short: %s\n", why);
}

static void print_for_people(struct places *places)
{
    bool has_guess = false;
    VEC_EACH (thread, &places->snapshot->threads) {
        print_thread(places, thread);
        VEC_EACH (frame, &thread->stack.frames)
            has_guess |= frame->is_guessed;
    }
    if (has_guess)
        puts("\n~ found by frame pointer, for lack of unwind information: a frame above it may be missing");
}

static const char *const thread_columns[] = {"tid", "thread", "state", "cut_short"};
static const char *const frame_columns[] = {"depth", "address", "function",        "module",
                                            "file",  "line",    "by_frame_pointer"};

static void add_frame(struct table *table, struct places *places, size_t depth,
                      const struct stack_frame *frame)
{
    struct place place = places_find(places, frame);
    table_add_int(table, (int64_t)depth);
    table_add_int(table, (int64_t)frame->address.value);
    table_add_text(table, place.function);
    table_add_text(table, place.module);
    table_add_text(table, place.source.file);
    if (place.source.file)
        table_add_int(table, place.source.line);
    else
        table_add_null(table);
    table_add_int(table, frame->is_guessed);
    free(place.function);
}

/* A thread without a frame still has a row. */
static void add_thread(struct table *table, struct places *places, const struct thread_stack *thread)
{
    const char *why = why_cut_short(places, thread);
    for (size_t depth = 0; !depth || depth < thread->stack.frames.count; depth++) {
        table_add_int(table, thread->tid);
        table_add_text(table, thread->name);
        table_add_text(table, describe_state(thread->state));
        table_add_text(table, why);
        if (thread->stack.frames.count)
            add_frame(table, places, depth, &thread->stack.frames.items[depth]);
        else
            for (size_t i = 0; i < COUNT_OF(frame_columns); i++)
                table_add_null(table);
    }
}

static void print_for_programs(struct places *places, enum table_format format)
{
    struct table *table = table_begin(format, stdout);
    for (size_t i = 0; i < COUNT_OF(thread_columns); i++)
        table_add_column(table, thread_columns[i], COLUMN_PLAIN);
    for (size_t i = 0; i < COUNT_OF(frame_columns); i++)
        table_add_column(table, frame_columns[i], COLUMN_PLAIN);
    VEC_EACH (thread, &places->snapshot->threads)
        add_thread(table, places, thread);
    table_end(table);
}

static struct error *show(pid_t pid, enum table_format format)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    TRY(snapshot_take(pid, &snapshot));
    CLEANUP(places_free) struct places places = {.snapshot = &snapshot};
    if (format == FORMAT_TABLE)
        print_for_people(&places);
    else
        print_for_programs(&places, format);
    fflush(stdout);
    VEC_EACH (caveat, &places.caveats)
        cli_say("%s", *caveat);
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"help", no_argument, NULL, 'h'},
        {"pid", required_argument, NULL, 'p'},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {0},
    };
    pid_t pid = 0;
    struct reading_options options = {0};
    for (int option; (option = cli_next_option(argc, argv, ":hp:", known)) != -1;) {
        int status =
            option == 'p' ? cli_take_pid("stack", &pid) : reading_option("stack", option, argv, &options);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    if (optind < argc)
        return cli_usage("stack", "unexpected '%s': name the process with -p PID", argv[optind]);
    if (!pid)
        return cli_usage("stack", "name the process with -p PID");
    return cli_fail(show(pid, options.format), STATUS_FAILED);
}

COMMAND(stack_command) = {
    .name = "stack",
    .summary = "show every thread's stack now",
    .help = "usage: tripline stack -p PID [--format FORMAT]\n"
            "\n"
            "Shows each thread's name, state and stack, with source lines where they are known. A thread\n"
            "that sleeps is seldom disturbed at all; any other is stopped while its own stack is read.\n"
            "\n"
            "  -p PID           the process, or any thread of it\n"
            "  --format FORMAT  " TABLE_FORMATS "; the last two have a row for each frame\n"
            "\n"
            "  tripline stack -p $(pidof redis-server)\n"
            "  tripline stack -p 1234 --format json\n",
    .run = run,
};
