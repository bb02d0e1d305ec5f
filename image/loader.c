#include "image/loader.h"

#include "base/cursor.h"
#include "base/proc.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSTEM_FOLDERS "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_BYTES 48
#define CACHE_IS_X86_64 0x303
#define PRELOAD_FILE_BYTES 4096

struct cache_entry {
    uint32_t flags;
    uint32_t name, path; /* offsets from the header */
    uint32_t unused;
    uint64_t processor; /* not 0 for a variant that only some get */
};

struct loader loader_open(pid_t tid)
{
    struct loader loader = {.root = text_format("/proc/%d/root", tid), .tid = tid};
    loader.environment = proc_read(tid, "environ", &loader.environment_size);
    return loader;
}

void loader_close(struct loader *loader)
{
    free(loader->root);
    free(loader->environment);
    filemap_close(&loader->cache);
}

void path_vec_free(path_vec *paths)
{
    VEC_EACH (path, paths)
        free(*path);
    VEC_FREE(paths);
}

const char *loader_variable(const struct loader *loader, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = loader->environment; at && at < loader->environment + loader->environment_size;
         at += strlen(at) + 1)
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    return NULL;
}

/* Absolute links must stay inside a container's root. */
static int find_file(const struct loader *loader, const char *path)
{
    AUTO_CLOSE int folder = proc_open(loader->tid, *path == '/' ? "root" : "cwd", O_PATH);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = *path == '/' ? RESOLVE_IN_ROOT : 0};
    int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    return fd >= 0 ? fd : openat(folder, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
}

int loader_open_file(const struct loader *loader, const char *path)
{
    AUTO_CLOSE int found = find_file(loader, path);
    int fd = -1;
    error_free(file_reopen_regular(found, &fd));
    return fd;
}

static void add_words(const char *list, path_vec *words)
{
    AUTO_FREE char *copy = text_copy(list ? list : "");
    for (char *rest = copy, *word; (word = strsep(&rest, ": \t\n"));)
        if (*word)
            VEC_PUSH(words, text_copy(word));
}

void loader_preloads(const struct loader *loader, path_vec *names)
{
    add_words(loader_variable(loader, "LD_PRELOAD"), names);
    char text[PRELOAD_FILE_BYTES] = {0};
    AUTO_CLOSE int fd = loader_open_file(loader, "/etc/ld.so.preload");
    if (fd >= 0 && read(fd, text, sizeof text - 1) > 0)
        add_words(text, names);
}

/* The length of $NAME or ${NAME} at `at`, or 0. */
static size_t token_length(const char *at, const char *name)
{
    size_t length = strlen(name), braces = at[1] == '{';
    if (*at != '$' || strncmp(at + 1 + braces, name, length) != 0)
        return 0;
    char next = at[1 + braces + length];
    return (braces ? next == '}' : !isalnum((unsigned char)next) && next != '_') ? 1 + length + 2 * braces
                                                                                 : 0;
}

char *loader_expand(const char *path, const char *origin)
{
    const char *slash = strrchr(origin, '/');
    AUTO_FREE char *folder = slash ? text_format("%.*s", (int)(slash - origin), origin) : text_copy(".");
    const char *const tokens[][2] = {
        {"ORIGIN", folder}, {"LIB", "lib/x86_64-linux-gnu"}, {"PLATFORM", "x86_64"}};
    VEC(char) text = {0};
    while (*path) {
        size_t length = 0, token = 0;
        while (token < COUNT_OF(tokens) && !(length = token_length(path, tokens[token][0])))
            token++;
        for (const char *value = length ? tokens[token][1] : ""; *value; value++)
            VEC_PUSH(&text, *value);
        if (!length)
            VEC_PUSH(&text, *path++);
        path += length;
    }
    VEC_PUSH(&text, '\0');
    return text.items;
}

void loader_add_folders(const char *folders, const char *origin, const char *name, path_vec *paths)
{
    AUTO_FREE char *copy = folders && *folders ? text_copy(folders) : NULL;
    for (char *rest = copy, *folder; (folder = strsep(&rest, ":;"));) {
        AUTO_FREE char *expanded = loader_expand(*folder ? folder : ".", origin);
        VEC_PUSH(paths, text_format("%s/%s", expanded, name));
    }
}

/* The header may come after a table in an older format. */
static struct cursor cache_of(struct loader *loader)
{
    AUTO_CLOSE int fd = loader->has_cache ? -1 : loader_open_file(loader, "/etc/ld.so.cache");
    if (fd >= 0)
        error_free(filemap_open(fd, &loader->cache));
    loader->has_cache = true;
    const struct filemap *file = &loader->cache;
    const uint8_t *header =
        file->bytes ? memmem(file->bytes, file->size, CACHE_MAGIC, strlen(CACHE_MAGIC)) : NULL;
    return cursor_over(header, header ? file->size - (size_t)(header - file->bytes) : 0);
}

static const char *string_at(struct cursor cache, uint32_t offset)
{
    cursor_seek(&cache, offset);
    return cursor_string(&cache);
}

void loader_add_system(struct loader *loader, const char *name, path_vec *paths)
{
    struct cursor cache = cache_of(loader), entries = cache;
    cursor_skip(&entries, strlen(CACHE_MAGIC));
    uint32_t count = cursor_u32(&entries);
    cursor_seek(&entries, CACHE_HEADER_BYTES);
    for (struct cache_entry entry; count-- && cursor_read(&entries, &entry, sizeof entry);)
        if (entry.flags == CACHE_IS_X86_64 && !entry.processor &&
            strcmp(string_at(cache, entry.name), name) == 0)
            VEC_PUSH(paths, text_copy(string_at(cache, entry.path)));
    loader_add_folders(SYSTEM_FOLDERS, "", name, paths);
}
