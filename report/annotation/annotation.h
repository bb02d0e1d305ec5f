/* A function's source lines and original instructions, with their figures. Nothing here prints.
 *
 * Texts come from binaries and source files, so they may be any bytes but NUL. */
#pragma once

#include "image/disassembly.h"
#include "report/annotation/sources.h"
#include "report/details/durations.h"
#include "report/holdings.h"
#include "report/metric.h"

/* What the samples of the metric's event say of a place. Over a function's instructions, `self` adds up to
 * the function's own samples, and both together to its total. */
struct annotated_weight {
    struct weight self;
    struct weight callees; /* in what it called, or in the kernel on its behalf; all 0 without stacks */
};

/* From `record --blocks`. */
struct exact_count {
    bool is_known;
    int64_t value;
};

struct annotated_file {
    const char *path; /* as the debug information has it */
    enum source_state state;
    const char *remark; /* what a reader should be told of it, as a sentence without its full stop; or NULL */
};

struct annotated_line {
    const struct annotated_file *file;
    uint32_t number;
    const char *text;                /* tabs and all; NULL if the file is missing, or has this line no more */
    bool has_code;                   /* if not, it is there for the sake of the lines around it */
    struct annotated_weight weight;  /* of its instructions, as in the view `samples` */
    struct annotated_weight inlined; /* of the code that was inlined at this line of the function itself */
    struct exact_count count;        /* as in the view `line_counts` */
};

/* A way on from a jump through a table. */
struct annotated_case {
    elf_addr target;
    int64_t count;
};

struct annotated_loop {
    bool is_head; /* if not, there is none */
    int64_t entries, trips;
    const struct annotated_line *line; /* of its test; or NULL */
};

/* An edge of a session with -g. */
struct annotated_call {
    int64_t callee_id;
    const char *callee, *module;
    int64_t calls;
    bool is_lower_bound; /* the callee was not counted throughout */
    bool is_roundabout;  /* some or all came through other functions' tail jumps */
};

typedef VEC(struct annotated_call) annotated_call_vec; /* the most calls first */

struct annotated_instruction {
    elf_addr address;
    /* Where the code is not to be had, the size is 0, the text is NULL, and only the addresses that have
     * figures are listed. */
    const uint8_t *bytes;
    uint8_t size;
    const char *text; /* "callq 0x1040"; ".byte 0x62, …" if it is not `is_decoded` */
    enum instruction_flow flow;
    bool is_decoded;
    bool is_cold;        /* in a part that the compiler moved out of the way */
    bool is_jump_target; /* of a direct jump in this function */
    bool has_target;
    bool is_direct;          /* it jumps or calls there, rather than using the address as an operand */
    bool is_target_inside;   /* of a jump within the function */
    elf_addr target;         /* of a direct jump or call, or of an operand relative to RIP */
    const char *target_name; /* "malloc@plt", "table+0x8"; or NULL */

    const struct annotated_line *line; /* the innermost; or NULL */
    const struct annotated_line
        *own_line;       /* the same, or for inlined code the function's line that calls it */
    const char *inlined; /* the innermost inlined function; or NULL */

    struct annotated_weight weight;
    annotated_call_vec callees;
    int64_t calls; /* that it made itself. Known only if there are `callees`, or if it `is_counted_call` */
    bool calls_are_lower_bound;

    bool is_counted_call;
    struct exact_count count, taken, not_taken, returns;
    VEC(struct annotated_case) cases;
    struct annotated_loop loop;
};

struct annotated_function {
    int64_t id, line;
    const char *name, *module;
    const char *module_path, *build_id, *file; /* or NULL */
    bool has_address;
    elf_addr address;
    int64_t calls;
    const char *why_uncounted; /* or NULL; if not, `calls` is a lower bound */
    bool also_inlined;
    bool is_filtered; /* its samples are lower bounds */
    double overhead;  /* the amount in the code that counts it, which no other figure includes */
    bool has_blocks;
    const char *why_no_blocks; /* or NULL */
};

enum code_origin {
    CODE_NOWHERE,
    CODE_IN_SESSION,
    CODE_ON_DISK, /* in a binary with the recorded build id */
};

struct annotation {
    struct annotated_function function;
    struct timed_function timing; /* without a name unless --time named it */
    struct annotated_weight weight;
    enum code_origin origin;
    const char *why_no_code; /* for CODE_NOWHERE */

    VEC(struct annotated_file) files; /* the function's own first */
    VEC(struct annotated_line) lines; /* by file, and then by number */
    /* By address from the entry on, and then what lies before the entry. */
    VEC(struct annotated_instruction) instructions;
    annotated_call_vec unplaced_calls; /* whose instruction is not known */
    holdings owned;
};

#define AUTO_ANNOTATION CLEANUP(annotation_free)

/* All zeroes is the default. */
struct annotator_options {
    enum assembly_syntax syntax;
    source_folder_vec folders; /* where else to look for source files */
    const char *binary;        /* NULL, or where else to look for code that the session lacks */
};

/* Reads the samples once, and remembers binaries and source files, for any number of functions. */
struct annotator;

/* After store_begin_reading() and metric_choose(), which may have found no event. The store, the metric and
 * what the options point to must outlive it. */
struct error *annotator_open(struct store *store, const struct metric *metric,
                             const struct annotator_options *options,
                             struct annotator **annotator) MUST_CHECK;
void annotator_cleanup(struct annotator **annotator);
#define AUTO_ANNOTATOR CLEANUP(annotator_cleanup)

/* Missing code or source is no error. The result needs neither the annotator nor the store. */
struct error *annotation_load(struct annotator *annotator, int64_t function_id,
                              struct annotation *annotation) MUST_CHECK;
void annotation_free(struct annotation *annotation);

/* Of the instructions that have no line. */
struct annotated_weight annotation_weight_without_line(const struct annotation *annotation);

/* A count of 0 is not enough: a call that was in progress at the start has samples, but no counts. */
bool annotation_line_never_ran(const struct annotation *annotation, const struct annotated_line *line);

static inline void annotated_weight_add(struct annotated_weight *sum, struct annotated_weight more)
{
    weight_add(&sum->self, more.self);
    weight_add(&sum->callees, more.callees);
}
