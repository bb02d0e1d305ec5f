/* The modules of one program, in the order in which the loader searches them for a symbol. Libraries that are
 * not loaded yet are found as the loader will find them. */
#pragma once

#include "image/loader.h"
#include "patcher/where/study.h"

typedef VEC(struct study *) study_vec;

struct member {
    struct study *study;
    uint32_t needed_by; /* the member that brought it in; itself if none did */
    uint32_t group;     /* 0 for the executable and what it needs; one more for each dlopen */
};

struct program {
    VEC(struct member) members;
    VEC(const char *) missing; /* libraries that are needed and cannot be found or read */
};

#define AUTO_PROGRAM CLEANUP(program_free)

/* `loaded` are the modules that are there already, the executable first. */
struct program program_link(struct shelf *shelf, struct loader *loader, const study_vec *loaded);
void program_free(struct program *program);

/* Equal for programs of the same files. */
uint64_t program_hash(const struct program *program);
/* The study's place among the members, or their number. */
size_t program_find(const struct program *program, const struct study *study);
/* Adds the functions that a call of `symbol` by one member may run, and returns the member that has them. */
size_t program_bind(const struct program *program, size_t from, const char *symbol, function_vec *functions);
