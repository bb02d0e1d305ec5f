#include "image/flow/cache.h"

#include "base/cache.h"
#include "image/internal.h"

#include <inttypes.h>

#define CACHED_CODE_MIN (UINT64_C(1) << 20)

/* The vectors that it counts and the words of the arrivals follow. */
struct header {
    uint64_t jumps, padding, syscalls, oddities, uses_gs;
};

/* Only those are worth keeping: they are few, and stay the same for months. */
static bool is_installed(const char *path)
{
    return !strncmp(path, "/usr/", 5) || !strncmp(path, "/lib", 4) || !strncmp(path, "/opt/", 5);
}

static char *cache_name(const struct image *image, uint64_t *stamp)
{
    if (!image->binary.file.stamp || image->code.end - image->code.start < CACHED_CODE_MIN ||
        !is_installed(image->path))
        return NULL;
    const uint64_t facts[] = {image->debug.file.stamp, image->code.start, image->code.end,
                              image->parts.count};
    *stamp = hash_bytes(image->binary.file.stamp, facts, sizeof facts);
    return text_format("%016" PRIx64 ".flow", hash_bytes(0, image_name(image), strlen(image_name(image))));
}

static size_t bytes_of(const struct bitset *set)
{
    return (set->size / 64 + 1) * sizeof *set->words;
}

static void *take(struct cursor *bytes, uint64_t count, size_t size, size_t *taken)
{
    struct cursor items = cursor_split(bytes, count <= cursor_left(bytes) ? count * size : SIZE_MAX);
    *taken = cursor_left(&items) / size;
    return *taken ? alloc_copy(items.at, *taken * size) : NULL;
}

#define TAKE_VEC(bytes, vec, wanted) \
    ((vec)->items = take(bytes, wanted, sizeof *(vec)->items, &(vec)->count), (vec)->capacity = (vec)->count)

static bool is_code(const struct image *image, uint64_t start, uint64_t size)
{
    return span_has(image->code, start) && size <= image->code.end - start;
}

static bool is_bool(const bool *flag)
{
    return *(const uint8_t *)flag <= 1;
}

/* The patcher writes where these point. */
static bool stays_in_code(const struct image *image, const struct flow *flow)
{
    VEC_EACH (jump, &flow->jumps)
        if (!is_code(image, jump->from.value, jump->length) || !is_code(image, jump->to.value, 1) ||
            (jump->offset_size != 1 && jump->offset_size != 4) || jump->length <= jump->offset_size ||
            !is_bool(&jump->from_inside))
            return false;
    VEC_EACH (padding, &flow->padding)
        if (!is_code(image, padding->start.value, padding->size) || !is_bool(&padding->may_not_run))
            return false;
    VEC_EACH (site, &flow->syscalls)
        if (!is_code(image, site->before.value, site->distance))
            return false;
    return true;
}

struct flow *flow_unpack(const struct image *image, struct cursor bytes)
{
    struct header header;
    if (!cursor_read(&bytes, &header, sizeof header))
        return NULL;
    struct flow *flow = NEW(struct flow);
    flow->uses_gs = header.uses_gs;
    flow->arrivals = bitset_new(image->code.start, image->code.end);
    TAKE_VEC(&bytes, &flow->jumps, header.jumps);
    TAKE_VEC(&bytes, &flow->padding, header.padding);
    TAKE_VEC(&bytes, &flow->syscalls, header.syscalls);
    TAKE_VEC(&bytes, &flow->oddities, header.oddities);
    if (cursor_read(&bytes, flow->arrivals.words, bytes_of(&flow->arrivals)) && !cursor_left(&bytes) &&
        stays_in_code(image, flow))
        return flow;
    flow_free(flow);
    return NULL;
}

#define WRITE_VEC(vec, out) ((vec)->count && fwrite((vec)->items, sizeof *(vec)->items, (vec)->count, out))

void flow_pack(const struct flow *flow, FILE *out)
{
    struct header header = {flow->jumps.count, flow->padding.count, flow->syscalls.count,
                            flow->oddities.count, flow->uses_gs};
    fwrite(&header, sizeof header, 1, out);
    (void)WRITE_VEC(&flow->jumps, out);
    (void)WRITE_VEC(&flow->padding, out);
    (void)WRITE_VEC(&flow->syscalls, out);
    (void)WRITE_VEC(&flow->oddities, out);
    fwrite(flow->arrivals.words, bytes_of(&flow->arrivals), 1, out);
}

struct flow *flow_recall(const struct image *image)
{
    uint64_t stamp = 0;
    AUTO_FREE char *name = cache_name(image, &stamp);
    CLEANUP(filemap_close) struct filemap file = {0};
    return name ? flow_unpack(image, cache_read(name, stamp, &file)) : NULL;
}

void flow_keep(const struct image *image, const struct flow *flow)
{
    uint64_t stamp = 0;
    AUTO_FREE char *name = cache_name(image, &stamp);
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    AUTO_FCLOSE FILE *out = name ? open_memstream(&bytes, &size) : NULL;
    if (!out)
        return;
    flow_pack(flow, out);
    if (fflush(out) == 0 && !ferror(out))
        cache_write(name, stamp, bytes, size);
}
