/* What code is where in one process, at the moment that the timeline has reached. The kernel does not report
 * munmap(), so a region stays until something else is put there. */
#pragma once

#include "base/address.h"
#include "base/map.h"
#include "base/vec.h"

struct module;
struct unread_file;

/* Executable memory, a piece of a stub, or all of a loaded module. */
struct region {
    run_addr start, end;
    struct module *module; /* NULL: anonymous memory, or a stub that serves no one function */
    union {
        struct {
            uint64_t bias;
            bool is_announced;    /* the controller counts the module at this bias */
            bool has_run;         /* a sample fell here */
            bool is_protected;    /* the program has changed the protection of some zeroed variables */
            uint32_t doubt_round; /* the module's, when this region last put its counts in doubt */
            const struct unread_file *unread; /* NULL, or its module is yet to be found */
            uint64_t mapped_ns;               /* of an unread one */
        };
        struct {
            elf_addr entry, original; /* the stub's function, and the instruction that the piece stands for */
            bool is_overhead;
            uint8_t pushed;
        };
    };
};

typedef VEC(struct region) region_vec; /* by address, and disjoint */

/* All zeroes is an empty one. */
struct layout {
    region_vec mappings;
    struct map stub_blocks;
    region_vec data; /* the modules in which --filter-data picks something */
};

struct layout layout_clone(const struct layout *layout);
void layout_free(struct layout *layout);

/* Each replaces what its layer had at those addresses. */
void layout_put_mapping(struct layout *layout, struct region mapping);
void layout_put_stub(struct layout *layout, struct region piece);
void layout_remove_stubs(struct layout *layout, run_addr start, run_addr end);
void layout_put_data(struct layout *layout, struct region data);
void layout_remove_data(struct layout *layout, run_addr start, run_addr end);

/* NULL if there is none. Valid until the space changes. */
struct region *layout_mapping_at(const struct layout *layout, run_addr address);
const struct region *layout_stub_at(const struct layout *layout, run_addr address);
const struct region *layout_data_at(const struct layout *layout, run_addr address);
