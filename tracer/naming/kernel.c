#include "tracer/naming/kernel.h"

#include "base/cache.h"
#include "base/map.h"

#define CACHE_NAME "kernel"

struct row {
    run_addr start, end;
}; /* and then the name */

/* Of this boot, and of what we may see of it. 0 if the addresses are hidden. */
static uint64_t current_stamp(void)
{
    char boot[64] = "", line[256] = "";
    AUTO_FCLOSE FILE *id = fopen("/proc/sys/kernel/random/boot_id", "re");
    AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!id || !symbols || !fgets(boot, sizeof boot, id))
        return 0;
    while (fgets(line, sizeof line, symbols) && !strstr(line, " T ") && !strstr(line, " t "))
        continue;
    return strtoull(line, NULL, 16) ? hash_bytes(strtoull(line, NULL, 16), boot, strlen(boot)) : 0;
}

static bool recall(struct kernel *kernel, uint64_t stamp)
{
    struct cursor bytes = stamp ? cache_read(CACHE_NAME, stamp, &kernel->file) : cursor_over(NULL, 0);
    for (struct row row; cursor_left(&bytes) && cursor_read(&bytes, &row, sizeof row);)
        VEC_PUSH(&kernel->cached.all, (struct symbol){row.start, row.end, (char *)cursor_string(&bytes)});
    if (bytes.failed)
        VEC_FREE(&kernel->cached.all);
    return kernel->cached.all.count > 0;
}

static void keep(const struct symbols *symbols, uint64_t stamp)
{
    size_t count = symbols->all.count;
    while (count && strcmp(symbols->all.items[count - 1].name, "_etext") != 0)
        count--;
    AUTO_FREE char *bytes = NULL;
    size_t size = 0;
    AUTO_FCLOSE FILE *out = stamp && count ? open_memstream(&bytes, &size) : NULL;
    for (const struct symbol *symbol = symbols->all.items; out && --count; symbol++) {
        fwrite(&(struct row){symbol->start, symbol->end}, sizeof(struct row), 1, out);
        fwrite(symbol->name, strlen(symbol->name) + 1, 1, out);
    }
    if (out && fflush(out) == 0)
        cache_write(CACHE_NAME, stamp, bytes, size);
}

static void read_all(struct kernel *kernel)
{
    char buffer[PAGE_BYTES]; /* the most that one read gives */
    AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
    if (file && setvbuf(file, buffer, _IOFBF, sizeof buffer) == 0)
        symbols_read_kernel(&kernel->all, file);
    kernel->has_all = true;
}

static void *begin(void *context)
{
    struct kernel *kernel = context;
    uint64_t stamp = current_stamp();
    if (!recall(kernel, stamp)) {
        read_all(kernel);
        keep(&kernel->all, stamp);
    }
    return NULL;
}

void kernel_read_ahead(struct kernel *kernel)
{
    if (!kernel->has_begun && task_start(&kernel->reading, begin, kernel) != 0)
        begin(kernel);
    kernel->has_begun = true;
}

void kernel_free(struct kernel *kernel)
{
    task_await(&kernel->reading);
    VEC_FREE(&kernel->cached.all);
    filemap_close(&kernel->file);
    symbols_free(&kernel->all);
}

const struct symbols *kernel_symbols(struct kernel *kernel)
{
    kernel_read_ahead(kernel);
    task_await(&kernel->reading);
    if (!kernel->has_all)
        read_all(kernel);
    return &kernel->all;
}

const struct symbol *kernel_find(struct kernel *kernel, run_addr address)
{
    kernel_read_ahead(kernel);
    task_await(&kernel->reading);
    const struct symbol *symbol = symbols_find(&kernel->cached, address);
    return symbol ? symbol : symbols_find(kernel_symbols(kernel), address);
}
