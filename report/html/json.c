#include "report/html/json.h"

#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

static void begin_value(struct json *json, const char *key)
{
    if (!json->levels.count)
        return;
    struct json_level *level = &json->levels.items[json->levels.count - 1];
    if (level->count++)
        fputc(',', json->out);
    if (level->shape == JSON_OBJECT)
        fprintf(json->out, "\"%s\":", key);
    else if (level->shape == JSON_ROW && level[-1].count == 1)
        VEC_PUSH(&level[-1].columns, key);
}

void json_begin(struct json *json, const char *key, enum json_shape shape)
{
    begin_value(json, key);
    fputs(shape == JSON_OBJECT ? "{" : shape == JSON_TABLE ? "{\"rows\":[" : "[", json->out);
    VEC_PUSH(&json->levels, (struct json_level){.shape = shape});
}

void json_end(struct json *json)
{
    struct json_level *level = &json->levels.items[--json->levels.count];
    if (level->shape != JSON_TABLE) {
        fputc(level->shape == JSON_OBJECT ? '}' : ']', json->out);
        return;
    }
    fputs("],\"columns\":[", json->out);
    VEC_EACH (column, &level->columns)
        fprintf(json->out, "%s\"%s\"", column == level->columns.items ? "" : ",", *column);
    fputs("]}\n", json->out);
    VEC_FREE(&level->columns);
}

/* Only "<" can end a script element, or change how it is read. */
static void put_string(FILE *out, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text);
    fputc('"', out);
    for (const char *at = harmless; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc_unlocked('\\', out);
        if (*at == '<')
            fputs_unlocked("\\u003c", out);
        else
            fputc_unlocked(*at, out);
    }
    fputc('"', out);
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        put_string(json->out, text);
    else
        fputs("null", json->out);
}

void json_int(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void json_real(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        fprintf(json->out, "%.17g", value);
    else
        fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_free(struct json *json)
{
    VEC_EACH (level, &json->levels)
        VEC_FREE(&level->columns);
    VEC_FREE(&json->levels);
}
