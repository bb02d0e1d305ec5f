#include "tracer/first_frame.h"

#include "base/alloc.h"

#include <string.h>

bool is_first_frame(const char *function)
{
    static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
                                        "runtime.clone"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        size_t length = strlen(roots[i]);
        if (strncmp(function, roots[i], length) == 0 &&
            (!function[length] || strcmp(function + length, ".abi0") == 0))
            return true;
    }
    return false;
}
