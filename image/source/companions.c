/* libdw looks for these files by itself, and opens whatever has the name: a FIFO would stop it for ever. Nor
 * does it compare the shared file's build id, and that of another build would give wrong files and lines. So
 * the shared file is found here. A .dwo file cannot be handed to libdw, so it is only looked at first. */
#include "image/source/companions.h"

#include "image/internal.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>

#define BUILD_ID_FOLDER "/usr/lib/debug/.build-id"

struct link {
    const char *path;
    const void *id;
    ssize_t id_size;
};

static bool read_link(Dwarf *dwarf, struct link *link)
{
    link->id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link->path, &link->id);
    return link->id_size > 0;
}

static void close_shared(struct companions *companions)
{
    dwarf_end(TAKE(companions->shared));
    elf_end(TAKE(companions->shared_elf));
    filemap_close(&companions->shared_file);
}

/* Takes `path` over. */
static bool try_shared(struct companions *companions, const struct image *image, char *path, struct link link)
{
    struct filemap *file = &companions->shared_file;
    AUTO_ERROR struct error *error = debug_file_map(image, NULL, path, file);
    free(path);
    Elf *elf = companions->shared_elf = error ? NULL : elf_memory((char *)file->bytes, file->size);
    const void *id = NULL;
    if (elf && dwelf_elf_gnu_build_id(elf, &id) == link.id_size &&
        memcmp(id, link.id, (size_t)link.id_size) == 0)
        companions->shared = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (companions->shared && !read_link(companions->shared, &(struct link){0}))
        return true;
    close_shared(companions);
    return false;
}

/* A relative link starts from the folder of the file with the DWARF, which is one of these. */
static bool find_shared(struct companions *companions, const struct image *image, struct link link)
{
    AUTO_FREE char *id = build_id_spell(cursor_over(link.id, (size_t)link.id_size));
    if (try_shared(companions, image, text_format(BUILD_ID_FOLDER "/%.2s/%s.debug", id, id + 2), link))
        return true;
    if (*link.path == '/')
        return try_shared(companions, image, text_copy(link.path), link);
    AUTO_FREE char *folder = image_folder(image);
    const char *own_id = image_build_id(image);
    return try_shared(companions, image, text_format("%s%s", folder, link.path), link) ||
           try_shared(companions, image, text_format("%s.debug/%s", folder, link.path), link) ||
           try_shared(companions, image, text_format("/usr/lib/debug%s%s", folder, link.path), link) ||
           (own_id &&
            try_shared(companions, image, text_format(BUILD_ID_FOLDER "/%.2s/%s", own_id, link.path), link));
}

static bool is_absent(const char *path)
{
    return *path != '/' || access(path, F_OK) != 0; /* libdw has no folder for a relative one */
}

bool companions_join_shared(struct companions *companions, Dwarf *dwarf, const struct image *image)
{
    struct link link;
    if (!read_link(dwarf, &link))
        return true;
    if (!find_shared(companions, image, link))
        return is_absent(link.path) && !dwarf_getalt(dwarf); /* it tries only once, so let that be now */
    dwarf_setalt(dwarf, companions->shared);
    return true;
}

static bool may_open(const struct image *image, const char *path)
{
    CLEANUP(filemap_close) struct filemap file = {0};
    AUTO_ERROR struct error *error = debug_file_map(image, NULL, path, &file);
    return !error;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* Where libdw will look, or NULL. */
static char *split_path(Dwarf_Die *skeleton)
{
    const char *name =
        text_of(skeleton, dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    const char *folder = text_of(skeleton, DW_AT_comp_dir);
    if (name && *name == '/')
        return text_copy(name);
    return name && folder && *folder == '/' ? text_format("%s/%s", folder, name) : NULL;
}

bool companions_find_split(struct companions *companions, Dwarf_Die *skeleton, const struct image *image,
                           Dwarf_Die *split)
{
    AUTO_FREE char *path = split_path(skeleton);
    if (!path || !may_open(image, path) ||
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) != 0 || !split->addr)
        return false;
    Dwarf *dwarf = dwarf_cu_getdwarf(split->cu);
    size_t size = 0;
    char *bytes = elf_rawfile(dwarf_getelf(dwarf), &size);
    if (bytes) { /* the next build cuts the file short */
        filemap_guard(bytes, size);
        VEC_PUSH(&companions->split_files, bytes);
    }
    return !read_link(dwarf, &(struct link){0});
}

void companions_close(struct companions *companions)
{
    close_shared(companions);
    VEC_EACH (bytes, &companions->split_files)
        filemap_unguard(*bytes);
    VEC_FREE(&companions->split_files);
}
