/* What the files that know events' names share. Each encoder fills in an event that has only its name, and
 * each lister adds the names that its encoder takes. */
#pragma once

#include "pmu/sysfs.h"

/* The code of the error that says that a name is not an encoder's business. */
#define NAME_UNKNOWN (-1)

struct known_name {
    char *name;
    const char *kind;
    char *description; /* or NULL */
    bool is_foreign;   /* of a processor that this machine does not have */
};

typedef VEC(struct known_name) known_names;

void known_names_add(known_names *names, const char *name, const char *kind, const char *description);
void known_names_free(known_names *names);

/* Decimal, or hexadecimal after 0x, and nothing else. */
bool event_number_parse(const char *text, uint64_t *number);

/* generic.c: the kernel's own names, cache events and rNNNN. */
bool generic_encode(const char *name, struct perf_event_attr *attr);
void generic_list(known_names *names);

/* source.c: the PMUs of /sys/bus/event_source. */
bool source_exists(const char *pmu);
/* PMU/TERMS/. */
struct error *source_encode(const char *pmu, const char *terms, struct event *event) MUST_CHECK;
/* A name from the events folder of some PMUs, without theirs. */
struct error *source_encode_alias(const char *alias, struct event *event) MUST_CHECK;
/* Takes the terms that every event has: period, freq and name. */
struct error *source_apply_common_terms(const char *terms, struct event *event) MUST_CHECK;
/* Finds the CPUs for an event that was encoded elsewhere. A generic one goes to each core PMU. */
void source_place(struct event *event, bool is_generic);
void source_list(known_names *names);

/* tracepoint.c */
struct error *tracepoint_encode(const char *name, struct event *event) MUST_CHECK;
/* Adds the names that a glob such as sched:* matches. */
struct error *tracepoint_match(const char *pattern, name_list *names) MUST_CHECK;

/* pmu/breakpoint.c: what follows "mem:". */
struct error *breakpoint_encode(const char *text, struct event *event) MUST_CHECK;

/* vendor.c: libpfm4. */
struct error *vendor_encode(const char *name, struct event *event) MUST_CHECK;
void vendor_list(known_names *names, bool with_foreign);
