/* Private to the demanglers: Rust's two manglings, and what they share. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

typedef VEC(char) rust_text;

/* Each gives NULL unless the whole symbol is well formed. Hashes are left out of the name. */
char *demangle_rust_legacy(const char *symbol);
char *demangle_rust_v0(const char *symbol);

void rust_text_append(rust_text *text, const char *bytes, size_t size);
/* As UTF-8. False if it is no printable character. */
bool rust_text_append_character(rust_text *text, uint64_t code);
/* Decodes an identifier in RFC 3492's Punycode, with '_' as the delimiter. */
bool rust_text_append_punycode(rust_text *text, const char *bytes, size_t size);
/* Adds what followed the mangled name, less LLVM's ".llvm.HASH", and moves the string out. NULL if `suffix`
 * is not one. */
char *rust_text_finish(rust_text *text, const char *suffix);
