/* Where a stripped file's symbols went. The symbols of another build would put traps in the middle of
 * instructions, so a debug file counts only if its build id or its checksum is the right one. Anyone can copy
 * those, so for root it also matters whose the file is. */
#include "base/trust.h"
#include "image/internal.h"

#include <errno.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_MINI_BYTES ((size_t)256 << 20)

static bool is_same_build(const struct binary *binary, const struct binary *debug, const uint32_t *checksum)
{
    if (binary->build_id && debug->build_id)
        return strcmp(binary->build_id, debug->build_id) == 0;
    return checksum && crc32_z(0, debug->file.bytes, debug->file.size) == *checksum;
}

struct error *debug_file_map(const struct image *image, const char *root, const char *path,
                             struct filemap *file)
{
    uid_t author = image->binary.file.author;
    AUTO_CLOSE int fd = -1;
    TRY(trust_open(root, path, author, &fd));
    TRY(filemap_open(fd, file));
    if (geteuid() != 0 || file->author == AUTHOR_SELF || file->author == author)
        return NULL;
    filemap_close(file);
    return error_coded(EPERM,
                       "%s is not used, because another user than root or the binary's owner may have "
                       "written it; use chown and chmod",
                       path);
}

/* Takes `path` over. */
static bool try_file(struct image *image, const char *root, char *path, const uint32_t *checksum)
{
    struct binary *debug = &image->debug;
    AUTO_ERROR struct error *error = debug_file_map(image, root, path, &debug->file);
    free(path);
    if (error && error->code == EPERM)
        image_add_caveat(image, error->message);
    if (!error)
        error = binary_parse(debug);
    if (!error && (binary_section(debug, ".symtab") || binary_section(debug, ".debug_info")) &&
        is_same_build(&image->binary, debug, checksum))
        return true;
    binary_close(debug);
    return false;
}

static bool try_build_id(struct image *image, const char *root)
{
    const char *id = image->binary.build_id;
    return id && try_file(image, root, text_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2), NULL);
}

static bool try_debug_link(struct image *image, const char *root)
{
    const struct binary *binary = &image->binary;
    struct cursor link = binary_section_bytes(binary, binary_section(binary, ".gnu_debuglink"));
    const char *name = cursor_string(&link);
    cursor_skip(&link, -cursor_offset(&link) & 3);
    uint32_t checksum = cursor_u32(&link);
    if (link.failed || strchr(name, '/') || (root && *image->path != '/'))
        return false;
    AUTO_FREE char *folder = image_folder(image);
    return try_file(image, root, text_format("%s%s", folder, name), &checksum) ||
           try_file(image, root, text_format("%s.debug/%s", folder, name), &checksum) ||
           try_file(image, root, text_format(DEBUG_ROOT "/%s%s", folder, name), &checksum);
}

void debug_file_find(struct image *image, const char *root)
{
    if (binary_section(&image->binary, ".symtab") && binary_section(&image->binary, ".debug_info"))
        return;
    if (root && (try_build_id(image, root) || try_debug_link(image, root)))
        return;
    if (!try_build_id(image, NULL))
        try_debug_link(image, NULL);
}

void debug_file_unpack_mini(const struct binary *binary, struct binary *mini)
{
    struct cursor packed = binary_section_bytes(binary, binary_section(binary, ".gnu_debugdata"));
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (packed.failed || lzma_stream_decoder(&stream, MAX_MINI_BYTES, 0) != LZMA_OK)
        return;
    stream.next_in = packed.at;
    stream.avail_in = cursor_left(&packed);

    AUTO_VEC VEC(uint8_t) bytes = {0};
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && bytes.count < MAX_MINI_BYTES) {
        VEC_RESERVE(&bytes, bytes.count + PAGE_BYTES);
        stream.next_out = bytes.items + bytes.count;
        stream.avail_out = bytes.capacity - bytes.count;
        result = lzma_code(&stream, LZMA_FINISH);
        bytes.count = stream.total_out;
    }
    if (result != LZMA_STREAM_END)
        return;
    AUTO_ERROR struct error *error = filemap_copy(bytes.items, bytes.count, &mini->file);
    if (!error)
        error = binary_parse(mini);
    if (error)
        binary_close(mini);
}
