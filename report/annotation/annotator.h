/* What the files behind annotation.h share. */
#pragma once

#include "report/annotation/annotation.h"
#include "report/annotation/binaries.h"
#include "report/queries.h"
#include "store/stacks.h"

/* The samples in which this frame is its function's innermost. So a recursion counts each sample once. */
struct sampled_frame {
    const struct stored_frame *frame;
    struct weight self, called, in_kernel;
};

typedef VEC(struct sampled_frame) sampled_frame_vec;

struct annotator {
    struct store *store;
    const struct metric *metric;
    struct disassembler *disassembler;
    struct sources sources;
    struct binaries binaries;
    struct stack_table table;
    sampled_frame_vec sampled; /* by function */
};

struct placed_figure {
    struct excerpt_place place;
    int64_t value;
};

/* One function on its way. */
struct annotating {
    struct annotator *annotator;
    struct annotation *annotation;
    struct excerpt excerpt;
    sampled_frame_vec sampled; /* a part of the annotator's */
    VEC(struct placed_figure) line_counts;
    VEC(struct placed_figure) loop_places; /* with the address of each */
};

/* Calls `read` for each row of a query of queries.sql, whose ?1 is `id`, or which has none. */
struct error *annotator_query(const struct annotator *annotator, const char *name, int64_t id,
                              row_reader *read, void *context) MUST_CHECK;

/* Adds a bare address if need be, so that no figure is lost. They must still be in order of address. */
struct annotated_instruction *annotation_instruction_for(struct annotation *annotation, uint64_t address);
struct error *annotating_add_counts(struct annotating *work) MUST_CHECK;
/* Makes the files and lines, once the instructions have their figures and are still in order of address. */
void annotating_add_lines(struct annotating *work);
