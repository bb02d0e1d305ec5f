/* The names of the kernel's functions. /proc/kallsyms takes a twentieth of a second to read, so those of the
 * kernel proper, which hold until the next boot, are cached. It is still read if an address is in a module.
 */
#pragma once

#include "base/filemap.h"
#include "base/task.h"
#include "tracer/naming/symbols.h"

/* All zeroes is one that has not been read. */
struct kernel {
    struct task reading;
    bool has_begun, has_all;
    struct symbols cached; /* their names lie in `file` */
    struct filemap file;
    struct symbols all;
};

/* Begins to read in the background. */
void kernel_read_ahead(struct kernel *kernel);
void kernel_free(struct kernel *kernel);

/* Empty if their addresses are hidden from us. */
const struct symbols *kernel_symbols(struct kernel *kernel);
const struct symbol *kernel_find(struct kernel *kernel, run_addr address);
