#include "report/stacks/waiter.h"

static bool starts_with_any(const char *text, const char *const *starts)
{
    for (; text && *starts; starts++)
        if (strncmp(text, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

static bool is_any(const char *text, const char *const *texts)
{
    for (; *texts; texts++)
        if (strcmp(text, *texts) == 0)
            return true;
    return false;
}

/* The names are for code that is linked in, or inlined from a header. */
static bool is_in_runtime(const struct routine *routine, const char *reason)
{
    static const char *const modules[] = {"libc.so",     "libc-2.",   "libpthread", "librt",   "ld-linux",
                                          "ld-musl",     "libstdc++", "libc++",     "libgomp", "libomp",
                                          "libgfortran", "libstd-",   "[",          NULL};
    static const char *const prefixes[] = {"__",       "_IO_",       "pthread_",   "sem_",   "std::",
                                           "<std::",   "void std::", "bool std::", "core::", "runtime.",
                                           "runtime/", "syscall.",   "internal/",  NULL};
    static const char *const names[] = {"sleep",      "usleep", "nanosleep", "syscall", "select", "poll",
                                        "epoll_wait", "wait",   "waitpid",   "recv",    "send",   "accept",
                                        "read",       "write",  "pread",     "fgets",   "fread",  NULL};
    return starts_with_any(routine->module, modules) || starts_with_any(routine->name, prefixes) ||
           is_any(routine->name, names) || strcmp(routine->name, reason) == 0;
}

/* Debug info gives some of their functions no namespace. */
static bool is_in_standard_header(const struct stored_frame *frame)
{
    return frame->file &&
           (strstr(frame->file, "/include/c++/") || strncmp(frame->file, "/rustc/", strlen("/rustc/")) == 0);
}

static const struct routine *routine_at(const struct paths *paths, const struct path *path, uint32_t depth)
{
    return &paths->routines.items[path_routine(paths, path, depth)];
}

struct waiter waiter_of(const struct paths *paths, const struct path *path)
{
    uint32_t count = path_frame_count(path), first = 0;
    while (first + 1 < count && routine_is_in_kernel(routine_at(paths, path, first)))
        first++;
    uint32_t wrapper = first, own = first;
    while (wrapper + 1 < count && routine_at(paths, path, wrapper)->kind == ROUTINE_INLINED)
        wrapper++;
    const char *reason = paths->routines.items[path->reason].name;
    while (own < count && (is_in_runtime(routine_at(paths, path, own), reason) ||
                           is_in_standard_header(&paths->table.frames.items[path_frame(paths, path, own)])))
        own++;
    return (struct waiter){wrapper, own < count ? own : wrapper};
}
