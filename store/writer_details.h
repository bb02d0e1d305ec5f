/* The rows of --blocks and --time. Each "set" replaces an earlier row of the same place. */
#pragma once

#include "store/writer.h"

struct detail_row {
    function_ref function;
    bool has_blocks, is_timed;
    const char *why_no_blocks, *why_untimed; /* or NULL */
    uint64_t tail_calls;
    uint64_t lost_calls; /* that returned, but have no duration */
};

/* An instruction of a function. */
struct code_place {
    function_ref function;
    elf_addr address;
    const char *file; /* or NULL */
    uint32_t line;
};

enum way {
    WAY_TAKEN,
    WAY_NOT_TAKEN,
    WAY_CASE,
    WAY_CALL,
    WAY_RETURN,
};

struct duration_row {
    function_ref function;
    uint64_t low_ns, high_ns;
    uint64_t calls, total_ns, max_ns;
};

void writer_set_detail(struct writer *writer, const struct detail_row *detail);
void writer_set_block(struct writer *writer, struct code_place start, uint32_t size, uint32_t instructions,
                      uint64_t count);
/* `target` is 0 for a place outside the function. */
void writer_set_way(struct writer *writer, struct code_place from, enum way way, elf_addr target,
                    uint64_t count);
void writer_set_loop(struct writer *writer, struct code_place head, uint64_t entries, uint64_t trips);
void writer_set_line(struct writer *writer, struct code_place line, uint64_t count);
/* Takes out the function's blocks, ways and loops. */
void writer_forget_blocks(struct writer *writer, function_ref function);
/* Adds to a bucket. */
void writer_add_duration(struct writer *writer, const struct duration_row *duration);
