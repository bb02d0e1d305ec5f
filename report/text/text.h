/* Text on its way to a terminal. It comes from binaries and command lines, so it may be any bytes. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

#define STYLE_BOLD "\033[1m"
#define STYLE_PLAIN "\033[0m"

/* One character of UTF-8, or one byte that is none. */
struct glyph {
    const char *bytes;
    size_t size;
    uint32_t code;
    bool valid;
};

/* Steps over the first glyph of a text that is not empty. */
struct glyph text_next_glyph(const char **text);
/* Whether a terminal might obey it, or reorder the line for it. */
bool glyph_is_control(struct glyph glyph);
size_t glyph_width(struct glyph glyph);

/* Adds to a text on the heap, which may be NULL. */
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2, 3);
/* A copy with control characters and stray bytes spelt out, as \n or \x1b. */
char *text_harmless(const char *text);
/* In terminal cells. */
size_t text_width(const char *text);
/* Prints `lead`, and then the text made harmless and broken into lines that start under its first word. */
void text_print_wrapped(FILE *out, const char *lead, const char *text);

/* COLUMNS, else the terminal's width, else 0: no limit. */
size_t terminal_width(FILE *out);
bool terminal_has_styles(FILE *out);
