/* The input is read as a perf map, at once and as it grows, and as /proc/kallsyms. */
#include "tests/fuzz/fuzz.h"
#include "tracer/naming/perf_map.h"

#define AUTO_PERF_MAP CLEANUP(perf_map_free)
#define PIECES 4

static void append(struct perf_map *map, int fd, const uint8_t *data, size_t size)
{
    REQUIRE(write(fd, data, size) == (ssize_t)size);
    REQUIRE(!perf_map_read(map, fd));
}

static bool is_lacking(const struct symbol *symbol, const void *map)
{
    REQUIRE(symbol->start.value < symbol->end.value && *symbol->name && !strpbrk(symbol->name, "\r\n"));
    const struct symbol *first = perf_map_find(map, symbol->start);
    return !first || first != perf_map_find(map, RUN_ADDR(symbol->end.value - 1)) ||
           first->start.value != symbol->start.value || first->end.value != symbol->end.value ||
           strcmp(first->name, symbol->name) != 0;
}

static void check_perf_map(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("map", MFD_CLOEXEC);
    AUTO_PERF_MAP struct perf_map grown = {0};
    for (size_t i = 0; i < PIECES; i++)
        append(&grown, fd, data + size * i / PIECES, size * (i + 1) / PIECES - size * i / PIECES);
    AUTO_PERF_MAP struct perf_map whole = {0};
    REQUIRE(!perf_map_read(&whole, fd));
    REQUIRE(!perf_map_find(&whole, RUN_ADDR(UINT64_MAX)));
    REQUIRE(grown.count == whole.count && !perf_map_any(&grown, is_lacking, &whole));

    /* One that covers all replaces all. */
    static const char last[] = "\n0 ffffffffffffffff all\n";
    if (memchr(data, '\0', size))
        return;
    append(&whole, fd, (const uint8_t *)last, strlen(last));
    REQUIRE(whole.count == 1 && strcmp(perf_map_find(&whole, RUN_ADDR(size))->name, "all") == 0);
}

static void check_kallsyms(const uint8_t *data, size_t size)
{
    AUTO_FCLOSE FILE *file = fopen(fuzz_file(data, size), "re");
    CLEANUP(symbols_free) struct symbols symbols = {0};
    symbols_read_kernel(&symbols, file);
    uint64_t end = 0;
    VEC_EACH (symbol, &symbols.all) {
        REQUIRE(end <= symbol->start.value && symbol->start.value <= symbol->end.value);
        end = symbol->end.value;
        REQUIRE(symbol->start.value == end || symbols_find(&symbols, symbol->start) == symbol);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_perf_map(data, size);
    check_kallsyms(data, size);
    return 0;
}
