/* Names as their programmers wrote them: C++, Rust (both manglings) and gfortran's module procedures. */
#pragma once

/* The caller frees the result. A symbol that is not mangled comes back as it is. */
char *demangle(const char *symbol);
