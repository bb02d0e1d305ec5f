/* What is kept between runs: the input as a file of the cache, as a flow, and as declarations. */
#include "base/cache.h"
#include "image/flow/cache.h"
#include "image/internal.h"
#include "image/source/declarations.h"
#include "tests/fuzz/small_elf.h"

#include <fcntl.h>

#define STAMP 1

static char folder[] = "/tmp/tripline-fuzz-XXXXXX";
static char *path;

static void remove_folder(void)
{
    unlink(path);
    rmdir(folder);
}

/* The input says which bits of a kept file to flip, and where it ends. */
static void check_file(const uint8_t *data, size_t size)
{
    static const char kept[] = "what was kept";
    static uint8_t whole[128];
    static ssize_t whole_size;
    if (!path) {
        REQUIRE(mkdtemp(folder) && setenv("TRIPLINE_CACHE", folder, 1) == 0 && atexit(remove_folder) == 0);
        path = text_format("%s/file", folder);
        cache_write("file", STAMP, kept, sizeof kept);
    }
    AUTO_CLOSE int fd = open(path, O_RDWR);
    whole_size = whole_size ? whole_size : read(fd, whole, sizeof whole);
    REQUIRE(whole_size > (ssize_t)sizeof kept);
    AUTO_FREE uint8_t *changed = alloc_copy(data, size);
    for (size_t i = 0; i < size && i < sizeof whole; i++)
        changed[i] ^= whole[i];
    REQUIRE(pwrite(fd, changed, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    CLEANUP(filemap_close) struct filemap file = {0};
    struct cursor bytes = cache_read("file", STAMP, &file);
    REQUIRE(bytes.failed || cursor_left(&bytes) < size);
    if (size == (size_t)whole_size && memcmp(changed, whole, size) == 0)
        REQUIRE(cursor_left(&bytes) == sizeof kept && memcmp(bytes.at, kept, sizeof kept) == 0);
}

static void check_flow(const struct image *image, const uint8_t *data, size_t size)
{
    struct flow *flow = flow_unpack(image, cursor_over(data, size));
    if (!flow)
        return;
    VEC_EACH (jump, &flow->jumps)
        REQUIRE(!binary_range(&image->binary, jump->from.value, jump->length).failed);
    VEC_EACH (padding, &flow->padding)
        REQUIRE(!binary_range(&image->binary, padding->start.value, padding->size).failed);
    AUTO_FREE char *again = NULL;
    size_t again_size = 0;
    AUTO_FCLOSE FILE *out = open_memstream(&again, &again_size);
    flow_pack(flow, out);
    REQUIRE(fflush(out) == 0 && again_size == size);
    flow_free(flow);
}

static void check_declarations(const struct image *image, const uint8_t *data, size_t size)
{
    AUTO_VEC declaration_vec declarations = {0};
    bool is_whole = declarations_unpack(image, cursor_over(data, size), &declarations);
    REQUIRE(declarations.count == (is_whole ? image->functions.count : 0));
    VEC_EACH (declaration, &declarations)
        REQUIRE(!declaration->place.file || strlen(declaration->place.file) < size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct image *image;
    if (!image)
        image = small_open(
            (struct small_parts){.f = cursor_over("\x74\x01\x90\xc3", 4), .g = cursor_over("\xc3", 1)});
    check_file(data, size);
    check_flow(image, data, size);
    check_declarations(image, data, size);
    return 0;
}
