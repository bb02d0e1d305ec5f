#include "store/writer_details.h"

#include "store/writer/private.h"

void writer_set_detail(struct writer *writer, const struct detail_row *detail)
{
    struct argument why_no_blocks = writer_phrase(writer, detail->why_no_blocks);
    struct argument why_untimed = writer_phrase(writer, detail->why_untimed);
    BATCH_ADD(&writer->rows, "detail", ARG_ID(detail->function.value), ARG_INT(detail->has_blocks),
              ARG_INT(detail->is_timed), why_no_blocks, why_untimed, ARG_INT(detail->tail_calls),
              ARG_INT(detail->lost_calls));
}

void writer_set_block(struct writer *writer, struct code_place start, uint32_t size, uint32_t instructions,
                      uint64_t count)
{
    struct argument file = writer_phrase(writer, start.file);
    BATCH_ADD(&writer->rows, "block", ARG_ID(start.function.value), ARG_INT(start.address.value),
              ARG_INT(size), ARG_INT(instructions), file, ARG_INT_IF(start.line, start.line), ARG_INT(count));
}

void writer_set_way(struct writer *writer, struct code_place from, enum way way, elf_addr target,
                    uint64_t count)
{
    static const char *const names[] = {[WAY_TAKEN] = "taken",
                                        [WAY_NOT_TAKEN] = "not taken",
                                        [WAY_CASE] = "case",
                                        [WAY_CALL] = "call",
                                        [WAY_RETURN] = "return"};
    struct argument file = writer_phrase(writer, from.file);
    BATCH_ADD(&writer->rows, "way", ARG_ID(from.function.value), ARG_INT(from.address.value),
              ARG_TEXT(names[way]), ARG_INT(target.value), file, ARG_INT_IF(from.line, from.line),
              ARG_INT(count));
}

void writer_set_loop(struct writer *writer, struct code_place head, uint64_t entries, uint64_t trips)
{
    struct argument file = writer_phrase(writer, head.file);
    BATCH_ADD(&writer->rows, "loop", ARG_ID(head.function.value), ARG_INT(head.address.value), file,
              ARG_INT_IF(head.line, head.line), ARG_INT(entries), ARG_INT(trips));
}

void writer_set_line(struct writer *writer, struct code_place line, uint64_t count)
{
    struct argument file = writer_phrase(writer, line.file);
    BATCH_ADD(&writer->rows, "line", ARG_ID(line.function.value), file, ARG_INT(line.line), ARG_INT(count));
}

void writer_forget_blocks(struct writer *writer, function_ref function)
{
    BATCH_ADD(&writer->rows, "forget_blocks", ARG_ID(function.value));
    BATCH_ADD(&writer->rows, "forget_ways", ARG_ID(function.value));
    BATCH_ADD(&writer->rows, "forget_loops", ARG_ID(function.value));
}

void writer_add_duration(struct writer *writer, const struct duration_row *duration)
{
    BATCH_ADD(&writer->rows, "duration", ARG_ID(duration->function.value), ARG_INT(duration->low_ns),
              ARG_INT(duration->high_ns), ARG_INT(duration->calls), ARG_INT(duration->total_ns),
              ARG_INT(duration->max_ns));
}
