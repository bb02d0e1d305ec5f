/* One error value that carries its message up. A function that can fail returns `struct error *`: NULL is
 * success, and anything else belongs to the caller. A message is one line: the cause, then what to do. */
#pragma once

#include "base/alloc.h"

struct error {
    int code; /* an errno value, or 0 */
    char *message;
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define AUTO_ERROR CLEANUP(error_cleanup)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                        \
    do {                                 \
        struct error *failure_ = (call); \
        if (failure_)                    \
            return failure_;             \
    } while (0)

#define MAKES_ERROR MUST_CHECK __attribute__((returns_nonnull))

struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2) MAKES_ERROR;
/* Keeps `code` for the caller to test, and leaves the message as written. */
struct error *error_coded(int code, const char *format, ...) PRINTF_LIKE(2, 3) MAKES_ERROR;
/* "message: strerror(errno)" */
struct error *error_errno(const char *format, ...) PRINTF_LIKE(1, 2) MAKES_ERROR;
/* "message: what `cause` said". NULL stays NULL. */
struct error *error_wrap(struct error *cause, const char *format, ...) PRINTF_LIKE(2, 3) MUST_CHECK;

void error_free(struct error *error);
void error_cleanup(struct error **error);
