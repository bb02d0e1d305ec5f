/* Compact JSON that can stand inside a <script> element, whatever its texts hold.
 *
 * A key names a member of an object or a cell of a row, and is NULL in an array. A table is written as
 * {"rows": [[…], …], "columns": […]}, with the keys of its first row as the columns. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum json_shape {
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_TABLE,
    JSON_ROW,
};

struct json_level {
    enum json_shape shape;
    size_t count;
    VEC(const char *) columns;
};

struct json {
    FILE *out;
    VEC(struct json_level) levels;
};

void json_begin(struct json *json, const char *key, enum json_shape shape);
void json_end(struct json *json);
/* Control characters and stray bytes are spelt out, as in a table for people. NULL is null. */
void json_text(struct json *json, const char *key, const char *text);
void json_int(struct json *json, const char *key, int64_t value);
/* What is not finite is null. */
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_free(struct json *json);
