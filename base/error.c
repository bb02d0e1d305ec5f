#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FORMATTED(format)                               \
    ({                                                  \
        va_list arguments_;                             \
        va_start(arguments_, format);                   \
        char *text_ = text_vformat(format, arguments_); \
        va_end(arguments_);                             \
        text_;                                          \
    })

static struct error *error_make(int code, char *message)
{
    struct error *error = NEW(struct error);
    error->code = code;
    error->message = message;
    return error;
}

struct error *error_new(const char *format, ...)
{
    return error_make(0, FORMATTED(format));
}

struct error *error_coded(int code, const char *format, ...)
{
    return error_make(code, FORMATTED(format));
}

struct error *error_errno(const char *format, ...)
{
    int code = errno;
    AUTO_FREE char *what = FORMATTED(format);
    return error_make(code, text_format("%s: %s", what, strerror(code)));
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    if (!cause)
        return NULL;
    AUTO_FREE char *what = FORMATTED(format);
    char *message = text_format("%s: %s", what, cause->message);
    free(cause->message);
    cause->message = message;
    return cause;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void error_cleanup(struct error **error)
{
    error_free(*error);
}
