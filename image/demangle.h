/* Names as their programmers wrote them: C++, Rust (both manglings) and gfortran's module procedures. */
#pragma once

#include <stdbool.h>

/* The caller frees the result. A symbol that is not mangled comes back as it is. */
char *demangle(const char *symbol);

/* A look at the first bytes. If false, demangle() would only copy the symbol. */
bool demangle_may_change(const char *symbol);
/* Whether demangle() can write this run of letters although the symbol does not spell it, as with "const" or
 * "allocator". Any other word of a name is in its symbol too, so a search can skip most demangling. */
bool demangle_may_invent(const char *word);
