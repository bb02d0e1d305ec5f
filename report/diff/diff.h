/* Two sessions side by side: what changed in each function, and why. An unknown real number is NAN. */
#pragma once

#include "image/pattern.h"
#include "report/diff/noise.h"
#include "report/diff/side.h"
#include "report/summary.h"
#include "report/table/table.h"

#define DEFAULT_MIN_CALLS 100
#define DEFAULT_NOISE_PERCENT 20

struct diff_options {
    pattern_vec includes, excludes;
    uint64_t min_calls; /* a count below this on both sides is small */
    double allowance;   /* as in struct noise */
};

/* The calls of a function or an edge on one side. */
struct count {
    int64_t calls; /* a lower bound, unless it `is_exact` */
    bool is_exact;
};

/* The functions that a pair has on one side, together. */
struct half {
    const struct side_function *chief; /* the most called; NULL if there is none */
    size_t members;                    /* of those that ran */
    struct count count;
    const char *why_uncounted; /* or NULL */
    double self_ns, total_ns;
};

/* From the most telling, which is the order of the rows. */
enum importance {
    FAILS_GATE,
    CHANGED_TIME,
    CHANGED_CALLS,
    CHANGED_SLIGHTLY, /* in calls: by under 1%, or within small counts */
    UNCHANGED,        /* as far as noise lets one see */
    IDLE,             /* it ran on neither side, as far as is known */
};

enum gate_result {
    GATE_NOT_ASKED,
    GATE_PASSED,
    GATE_UNWATCHED, /* unknown on both sides */
    GATE_UNKNOWN,   /* on one, which fails */
    GATE_FAILED,
};

/* Changes are divided as --per asks, and halves are not. A trend is 1, -1, or 0 for none beyond noise. */
struct change {
    struct half halves[SIDES];
    char *name;
    const char *module, *file;
    bool is_picked; /* by the patterns */
    double ns, ns_error, ns_from_calls, ns_from_speed;
    int time_trend, calls_trend, speed_trend;
    enum importance importance;
    enum gate_result gate;
};

struct edge_change {
    const struct change *caller, *callee;
    struct count counts[SIDES];
    double calls; /* the change */
    int trend;
};

struct wait_change {
    const struct change *waiter; /* or NULL */
    const char *reason;
    double ns[SIDES]; /* divided as --per asks */
    int64_t waits[SIDES];
};

struct diff {
    const struct diff_options *options;
    struct side sides[SIDES];
    struct noise noise;
    VEC(struct change) changes;    /* one for each pair */
    VEC(struct edge_change) edges; /* the largest change first; none unless both sides have edges */
    VEC(struct wait_change) waits; /* the same, for blocked time */
};

/* With the options set and the sides loaded. */
struct error *diff_compare(struct diff *diff) MUST_CHECK;
void diff_free(struct diff *diff);
#define AUTO_DIFF CLEANUP(diff_free)

/* Either side's, or NULL. */
const struct side_function *change_chief(const struct change *change);
struct sampled diff_time(const struct diff *diff, const struct change *change, enum side_index side);
/* The change from one count to the other, as --per divides them. */
double diff_calls(const struct diff *diff, struct count base, struct count newer);
/* Whether both are below the floor. */
bool diff_calls_are_small(const struct diff *diff, struct count base, struct count newer);
/* 1 or -1 if they surely differ by 1% or more. */
int diff_calls_trend(const struct diff *diff, struct count base, struct count newer);
/* Fills in the rest from the halves. */
void change_judge(const struct diff *diff, struct change *change);
/* In a few words, such as "more calls, slower". */
char *change_verdict(const struct change *change);

void diff_compare_edges(struct diff *diff);
void diff_compare_waits(struct diff *diff);

/* The two sessions, their totals, and the ways in which they do not compare. */
summary diff_header(const struct diff *diff);

struct diff_layout {
    enum table_format format;
    bool has_rows;
    uint64_t rows; /* 0: all */
};

void diff_print_functions(const struct diff *diff, struct diff_layout layout, FILE *out);
void diff_print_edges(const struct diff *diff, struct diff_layout layout, FILE *out);
void diff_print_waits(const struct diff *diff, struct diff_layout layout, FILE *out);
/* The event totals that both have. */
void diff_print_counters(const struct diff *diff, struct diff_layout layout, FILE *out);

static inline bool diff_has_edges(const struct diff *diff)
{
    return diff->sides[BASE].profile.session.has_edges && diff->sides[NEWER].profile.session.has_edges;
}

static inline bool diff_has_waits(const struct diff *diff)
{
    return diff->sides[BASE].profile.session.has_off_cpu && diff->sides[NEWER].profile.session.has_off_cpu;
}

static inline bool diff_is_of_counters(const struct diff *diff)
{
    return diff->sides[BASE].profile.session.is_stat || diff->sides[NEWER].profile.session.is_stat;
}
