#include "tracer/own_glibc.h"

#include <gnu/libc-version.h>
#include <sys/auxv.h>
#include <unistd.h>

void own_glibc_each(void (*visit)(void *context, const struct mapping *mapping), void *context)
{
    AUTO_MAPPINGS struct mappings own = {0};
    error_free(mappings_read(getpid(), &own));
    const uint64_t inside[] = {getauxval(AT_BASE), (uintptr_t)gnu_get_libc_version()};
    for (size_t i = 0; inside[0] && i < COUNT_OF(inside); i++) {
        const struct mapping *mapping = mappings_find(&own, RUN_ADDR(inside[i]));
        if (mapping && mapping->file.inode && !mapping->deleted)
            visit(context, mapping);
    }
}
