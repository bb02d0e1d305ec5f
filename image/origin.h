/* Whose a module is, as far as its path tells. */
#pragma once

/* From the most interesting. */
enum module_origin {
    ORIGIN_USER,
    ORIGIN_SYSTEM_PROGRAM,
    ORIGIN_SYSTEM_LIBRARY,
};

/* The path may be NULL. */
enum module_origin origin_of(const char *path);
