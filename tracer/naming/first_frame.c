#include "tracer/naming/first_frame.h"

#include "base/alloc.h"

#include <string.h>

bool is_go_function(const char *function, const char *name)
{
    size_t length = strlen(name);
    return strncmp(function, name, length) == 0 &&
           (!function[length] || strcmp(function + length, ".abi0") == 0);
}

bool is_first_frame(const char *function)
{
    static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
                                        "runtime.clone"};
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (is_go_function(function, roots[i]))
            return true;
    return false;
}
