/* The shorter ways to write a function's name. */
#pragma once

/* What to leave out of "int ns::f<char>(long) const [clone .isra.0]". */
enum name_part {
    NAME_RETURN_TYPE = 1,    /* "int " */
    NAME_ARGUMENTS = 2,      /* "<char>", Go's "[int]", "[abi:cxx11]" and "(anonymous namespace)::" */
    NAME_PARAMETERS = 4,     /* "(long) const" */
    NAME_QUALIFIERS = 8,     /* " const" */
    NAME_CLONE = 16,         /* " [clone .isra.0]", or C's ".isra.0" */
    NAME_OWN_ARGUMENTS = 32, /* "<char>" only, and not the arguments of its class */
};

/* Copies a demangled name without some parts. `out` has room for the whole name. */
void name_without(const char *name, unsigned parts, char *out);
