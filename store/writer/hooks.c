#include "store/writer_hooks.h"

#include "store/writer/private.h"

void writer_set_hooked(struct writer *writer, function_ref function, const char *hook,
                       const char *why_incomplete)
{
    struct argument text = writer_phrase(writer, hook), why = writer_phrase(writer, why_incomplete);
    BATCH_ADD(&writer->rows, "hooked", ARG_ID(function.value), text, why);
}

void writer_add_hook_count(struct writer *writer, function_ref function, const char *hook,
                           const char *counter, int64_t amount)
{
    struct argument text = writer_phrase(writer, hook);
    BATCH_ADD(&writer->rows, "hook_count", ARG_ID(function.value), text, ARG_TEXT(counter), ARG_INT(amount));
}
