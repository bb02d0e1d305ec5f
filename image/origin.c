#include "image/origin.h"

#include "base/alloc.h"

#include <string.h>

enum module_origin origin_of(const char *path)
{
    static const char *const system[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/",  "/lib/",      "/lib64/",
                                         "/bin/",    "/sbin/",    "/nix/store/", "/gnu/store/"};
    for (size_t i = 0; path && i < COUNT_OF(system); i++)
        if (strncmp(path, system[i], strlen(system[i])) == 0)
            return strstr(basename(path), ".so") ? ORIGIN_SYSTEM_LIBRARY : ORIGIN_SYSTEM_PROGRAM;
    return ORIGIN_USER;
}
