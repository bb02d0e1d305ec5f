/* Tells what tripline_init is given, in the names of counters: "KIND FUNCTION MODULE FILE" gains the line. */
#include "patcher/tripline_hook.h"

static char names[64][TRIPLINE_NAME_BYTES * 4];
static unsigned names_used;

static char *append(char *end, const char *text)
{
    const char *base = text;
    for (const char *at = text; *at; at++)
        base = *at == '/' ? at + 1 : base;
    *end++ = ' ';
    while (*base)
        *end++ = *base++;
    return end;
}

void tripline_init(struct tripline_point *point)
{
    char *name = names[names_used++];
    name[0] = (char)('0' + point->kind);
    append(append(append(name + 1, point->function), point->module), point->file);
    tripline_add(point, name, point->line);
    tripline_add(point, "points", 1);
    tripline_add(point, "state", (int64_t)point->state);
    if (point->kind == TRIPLINE_ENTRY)
        tripline_add(point, "address", (int64_t)point->address);
}

#define IDLES(routine)                                                                     \
    void routine(struct tripline_point *point, const struct tripline_registers *registers) \
    {                                                                                      \
        (void)point;                                                                       \
        (void)registers;                                                                   \
    }
IDLES(tripline_entry)
IDLES(tripline_exit)
IDLES(tripline_loop)
IDLES(tripline_call)
