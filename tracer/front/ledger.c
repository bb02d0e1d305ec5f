#include "tracer/front/ledger.h"

bool ledger_note(struct ledger *ledger, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (map_put(&ledger->notes, hash_bytes(0, text, strlen(text)))->number++)
        return false;
    writer_add_note(ledger->writer, text);
    return true;
}

void ledger_warn(struct ledger *ledger, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    writer_add_warning(ledger->writer, text);
}
