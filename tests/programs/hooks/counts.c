/* Counts how often each routine runs. With ENTRY_ONLY it needs no replica. */
#include "patcher/tripline_hook.h"

/* Reached through every kind of relocation. */
const char *names[] = {"entry", "exit", "loop", "call"};
static const char *volatile early = "before init";
static volatile int64_t zero;

__attribute__((noinline)) void count(struct tripline_point *point, enum tripline_kind kind)
{
    tripline_add(point, point->state == 1 && point->kind == kind ? names[kind] : early, 1 + zero);
}

void (*volatile counter)(struct tripline_point *, enum tripline_kind) = count;

void tripline_init(struct tripline_point *point)
{
    point->state++;
}

void tripline_entry(struct tripline_point *point, const struct tripline_registers *registers)
{
    (void)registers;
    count(point, TRIPLINE_ENTRY);
    counter(point, TRIPLINE_ENTRY);
    tripline_add(point, names[TRIPLINE_ENTRY], -1);
}

#ifndef ENTRY_ONLY
#define COUNTS(routine, kind)                                                              \
    void routine(struct tripline_point *point, const struct tripline_registers *registers) \
    {                                                                                      \
        (void)registers;                                                                   \
        count(point, kind);                                                                \
    }
COUNTS(tripline_exit, TRIPLINE_EXIT)
COUNTS(tripline_loop, TRIPLINE_LOOP)
COUNTS(tripline_call, TRIPLINE_CALL)
#endif
