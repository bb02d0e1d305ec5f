#include "report/annotation/binaries.h"

#include "base/filemap.h"

#include <errno.h>

struct opened_binary {
    struct error *error; /* or NULL, and it has the rest */
    struct image *image;
    struct source *source;
    struct transfers *transfers;
    struct excerpter *excerpter;
};

static struct error *open_build(const char *path, const char *build_id, struct image **image)
{
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = file_open_regular(path, &fd);
    if (error)
        return error->code == ENOENT ? error_new("%s is gone", path)
                                     : error_new("%s cannot be read (%s)", path, error->message);
    AUTO_IMAGE struct image *opened = NULL;
    TRY(image_open(fd, path, NULL, &opened));
    if (!image_build_id(opened) || strcmp(image_build_id(opened), build_id) != 0)
        return error_new("%s is not the build that was recorded", path);
    *image = TAKE(opened);
    return NULL;
}

static struct error *find_build(const struct binaries *binaries, const char *path, const char *build_id,
                                struct image **image)
{
    if (!build_id)
        return error_new("%s has no build id to know it by; link it with -Wl,--build-id", path);
    AUTO_ERROR struct error *error =
        binaries->elsewhere ? open_build(binaries->elsewhere, build_id, image) : NULL;
    if (*image)
        return NULL;
    AUTO_ERROR struct error *recorded = open_build(path, build_id, image);
    if (!recorded)
        return NULL;
    return error_new("%s%s%s; --binary FILE names a copy with the build id %s", recorded->message,
                     error ? ", and " : "", error ? error->message : "", build_id);
}

static const struct opened_binary *binary_of(struct binaries *binaries, const char *path,
                                             const char *build_id)
{
    uint64_t key = hash_bytes(build_id ? hash_bytes(0, build_id, strlen(build_id)) : 0, path, strlen(path));
    union map_value *slot = map_put(&binaries->by_name, key);
    if (slot->pointer)
        return slot->pointer;
    struct opened_binary *binary = slot->pointer = NEW(struct opened_binary);
    binary->error = find_build(binaries, path, build_id, &binary->image);
    if (binary->error)
        return binary;
    binary->source = source_open(binary->image);
    binary->transfers = transfers_open(binary->image);
    binary->excerpter = excerpter_open(binary->image, binary->source, binary->transfers);
    return binary;
}

struct error *binaries_excerpt(struct binaries *binaries, const char *path, const char *build_id,
                               const elf_addr *entry, struct excerpt *excerpt)
{
    if (!path || *path == '[')
        return error_new("its module is no file");
    const struct opened_binary *binary = binary_of(binaries, path, build_id);
    if (binary->error)
        return error_new("%s", binary->error->message);
    const struct image_function *function = entry ? image_function_at(binary->image, *entry) : NULL;
    if (entry && (!function || function->address.value != entry->value))
        return error_new("%s shows no function there; it may have lost its symbols",
                         image_path(binary->image));
    *excerpt = excerpt_make(binary->excerpter, function);
    return excerpt->parts.count ? NULL : error_new("%s has no code there", image_path(binary->image));
}

void binaries_free(struct binaries *binaries)
{
    MAP_EACH (entry, &binaries->by_name) {
        struct opened_binary *binary = entry->value.pointer;
        excerpter_close(binary->excerpter);
        transfers_close(binary->transfers);
        source_close(binary->source);
        image_close(binary->image);
        error_free(binary->error);
        free(binary);
    }
    map_free(&binaries->by_name);
}
