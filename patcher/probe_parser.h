/* A probe is PLACE[(VALUES)] [if CONDITION]. This is what the files that read one share. */
#pragma once

#include "patcher/probe.h"

#include <ctype.h>

#define BLANKS " \t\r\n"

struct parser {
    const char *text, *at;
    struct probe *probe;
    unsigned depth;
};

/* Each reads its part, and leaves `at` behind it. */
struct error *probe_parse_place(struct parser *parser) MUST_CHECK;
struct error *probe_parse_values(struct parser *parser) MUST_CHECK;
struct error *probe_parse_condition(struct parser *parser) MUST_CHECK;

struct error *probe_mistake(const struct parser *parser, const char *at, const char *what) MAKES_ERROR;

static inline bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static inline bool is_word(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0 && !is_word_character(text[strlen(word)]);
}

static inline bool begins_value(const char *text)
{
    text += strspn(text, BLANKS);
    return (strncmp(text, "arg", 3) == 0 && isdigit((unsigned char)text[3])) || is_word(text, "retval");
}
