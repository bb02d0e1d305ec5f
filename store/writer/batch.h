/* Statements of rows.sql with their values, kept in order until a transaction can run them. Rows refer to
 * each other by the writer's own numbers, which become ids only then: until its first commit a session has no
 * id. */
#pragma once

#include "base/vec.h"
#include "store/database.h"

struct argument {
    enum {
        ARGUMENT_NULL,
        ARGUMENT_INT,
        ARGUMENT_REAL,
        ARGUMENT_TEXT,
        ARGUMENT_BLOB,
        ARGUMENT_ID,
        ARGUMENT_SESSION,
    } type;
    uint32_t size; /* of a blob */
    union {
        int64_t integer;
        double real;
        const char *text;
        const void *bytes;
    };
};

#define ARG_INT(value) ((struct argument){.type = ARGUMENT_INT, .integer = (int64_t)(value)})
#define ARG_INT_IF(known, value) \
    ((struct argument){.type = (known) ? ARGUMENT_INT : ARGUMENT_NULL, .integer = (int64_t)(value)})
#define ARG_REAL_IF(known, value) \
    ((struct argument){.type = (known) ? ARGUMENT_REAL : ARGUMENT_NULL, .real = (value)})
#define ARG_REAL(value) ((struct argument){.type = ARGUMENT_REAL, .real = (value)})
#define ARG_BLOB(start, length) \
    ((struct argument){.type = ARGUMENT_BLOB, .size = (uint32_t)(length), .bytes = (start)})
#define ARG_TEXT(value) ((struct argument){.type = ARGUMENT_TEXT, .text = (value)}) /* NULL is NULL */
/* The number 0 is NULL. */
#define ARG_ID(number) ((struct argument){.type = ARGUMENT_ID, .integer = (int64_t)(number)})
#define ARG_SESSION ((struct argument){.type = ARGUMENT_SESSION})

struct batch_step {
    const char *statement;
    size_t argument_count;
};

/* All zeroes is an empty one. */
struct batch {
    VEC(struct batch_step) steps;
    VEC(struct argument) arguments;
};

/* `statement` is a string literal. Texts and blobs are copied. */
#define BATCH_ADD(batch, statement, ...)                                  \
    do {                                                                  \
        const struct argument arguments_[] = {__VA_ARGS__};               \
        batch_add(batch, "" statement, arguments_, COUNT_OF(arguments_)); \
    } while (0)

void batch_add(struct batch *batch, const char *statement, const struct argument *arguments, size_t count);
/* Leaves the batch as it is, for another try should the transaction fail. */
struct error *batch_run(const struct batch *batch, struct store *store, int64_t session_id) MUST_CHECK;
void batch_free(struct batch *batch);
#define AUTO_BATCH CLEANUP(batch_free)
