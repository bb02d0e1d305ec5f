/* libdw looks for this file by itself, but it cannot follow a relative link from an image in memory, and it
 * does not compare build ids: the shared file of another build would give wrong files and lines. */
#include "image/source/shared.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUILD_ID_FOLDER "/usr/lib/debug/.build-id"

struct build_id {
    const void *bytes;
    ssize_t size;
};

/* Takes `path` over. */
static bool try_path(struct source_shared *shared, char *path, struct build_id wanted)
{
    struct stat status;
    bool is_regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    Dwarf *dwarf = fd >= 0 ? dwarf_begin(fd, DWARF_C_READ) : NULL;
    const void *id = NULL;
    if (dwarf && dwelf_elf_gnu_build_id(dwarf_getelf(dwarf), &id) == wanted.size &&
        memcmp(id, wanted.bytes, (size_t)wanted.size) == 0) {
        *shared = (struct source_shared){dwarf, fd};
        return true;
    }
    dwarf_end(dwarf);
    cleanup_close(&fd);
    return false;
}

static bool try_build_id(struct source_shared *shared, struct build_id id)
{
    const uint8_t *bytes = id.bytes;
    AUTO_FREE char *hex = alloc_zeroed((size_t)id.size + 1, 2);
    for (ssize_t i = 0; i < id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    return try_path(shared, text_format(BUILD_ID_FOLDER "/%.2s/%s.debug", hex, hex + 2), id);
}

/* A relative link starts from the folder of the file with the DWARF, which is one of these. */
static bool try_link(struct source_shared *shared, const char *link, struct build_id id,
                     const struct image *image)
{
    if (*link == '/')
        return try_path(shared, text_copy(link), id);
    int folder = (int)(image_name(image) - image_path(image));
    const char *own_id = image_build_id(image);
    return try_path(shared, text_format("%.*s%s", folder, image_path(image), link), id) ||
           try_path(shared, text_format("%.*s.debug/%s", folder, image_path(image), link), id) ||
           try_path(shared, text_format("/usr/lib/debug%.*s%s", folder, image_path(image), link), id) ||
           (own_id && try_path(shared, text_format(BUILD_ID_FOLDER "/%.2s/%s", own_id, link), id));
}

bool source_shared_open(struct source_shared *shared, Dwarf *dwarf, const struct image *image)
{
    const char *link = NULL;
    struct build_id id = {0};
    id.size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id.bytes);
    if (id.size <= 0)
        return true;
    if (!try_build_id(shared, id) && !try_link(shared, link, id, image))
        return *link != '/' || access(link, F_OK) != 0;
    dwarf_setalt(dwarf, shared->dwarf);
    return true;
}

void source_shared_close(struct source_shared *shared)
{
    if (!shared->dwarf)
        return;
    dwarf_end(TAKE(shared->dwarf));
    close(shared->fd);
}
