/* The small files in which the kernel describes its PMUs and CPUs. */
#pragma once

#include "pmu/event.h"

typedef VEC(char *) name_list;

#define AUTO_NAMES CLEANUP(names_free)

/* "/sys", or the tree that TRIPLINE_SYSFS names. */
const char *sysfs_root(void);
/* A file's text without its last newline, or NULL and errno. The caller frees it. */
char *sysfs_read(const char *path_format, ...) PRINTF_LIKE(1, 2);
bool sysfs_read_number(uint64_t *number, const char *path_format, ...) PRINTF_LIKE(2, 3);
/* The names in a folder, cpu2 before cpu10. None, and errno, if it cannot be read. */
name_list sysfs_list(const char *path_format, ...) PRINTF_LIKE(1, 2);

void names_free(name_list *names);
/* "a, b, c", and after `most` of them "and 12 more". The caller frees it. */
char *names_join(const name_list *names, size_t most);

/* From a text such as "0-3,6". */
cpu_list cpus_parse(const char *text);
/* A CPU that we may not run on counts too, since the target may. */
cpu_list cpus_online(void);
