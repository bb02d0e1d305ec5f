/* Where the dynamic loader would look for a library, worked out without running it. */
#pragma once

#include "base/filemap.h"
#include "base/vec.h"

#include <sys/types.h>

typedef VEC(char *) path_vec;

/* A process's view: its root, its current folder and its environment. */
struct loader {
    char *root;
    pid_t tid;
    char *environment;
    size_t environment_size;
    struct filemap cache; /* ld.so.cache, from when it is first needed */
    bool has_cache;
};

#define AUTO_LOADER CLEANUP(loader_close)
#define AUTO_PATHS CLEANUP(path_vec_free)

struct loader loader_open(pid_t tid);
void loader_close(struct loader *loader);

/* The value of a variable in its environment, or NULL. */
const char *loader_variable(const struct loader *loader, const char *name);
/* The names in LD_PRELOAD and /etc/ld.so.preload. */
void loader_preloads(const struct loader *loader, path_vec *names);
/* Adds the paths of `name` in a list of folders like LD_LIBRARY_PATH's, which may be NULL. $ORIGIN is the
 * folder of the file `origin`. */
void loader_add_folders(const char *folders, const char *origin, const char *name, path_vec *paths);
/* Adds the paths that come last: those in ld.so.cache, then the system's folders. */
void loader_add_system(struct loader *loader, const char *name, path_vec *paths);
/* Replaces $ORIGIN, $LIB and $PLATFORM. The caller frees the result. */
char *loader_expand(const char *path, const char *origin);
/* Opens a regular file as the process would, or gives -1. */
int loader_open_file(const struct loader *loader, const char *path);

void path_vec_free(path_vec *paths);
