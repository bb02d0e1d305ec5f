/* A whole binary, and every question that the other rooms ask about one. */
#include "image/cfi.h"
#include "image/dynamic.h"
#include "image/excerpt.h"
#include "image/loading.h"
#include "image/scope.h"
#include "image/usdt.h"
#include "image/x86_64/abi.h"
#include "tests/fuzz/code_checks.h"

/* Time and memory grow with the addresses that the segments span. Beyond this, that only slows the search. */
#define WIDEST_BYTES (UINT64_C(16) << 20)

static bool is_worth_trying(const uint8_t *data, size_t size)
{
    AUTO_BINARY struct binary binary = {0};
    REQUIRE(!filemap_copy(data, size, &binary.file));
    AUTO_ERROR struct error *error = binary_parse(&binary);
    if (error || !binary.loads.count)
        return true;
    uint64_t end = segment_span(&binary.loads.items[binary.loads.count - 1]).end;
    return end - binary.loads.items[0].p_vaddr <= WIDEST_BYTES;
}

static void check_functions(struct image *image)
{
    size_t count = 0, available = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        const struct image_function *function = &functions[i];
        REQUIRE(function->size && image_bytes(image, function->address, &available));
        REQUIRE(available >= function->size && image_function_at(image, function->address) == function);
        REQUIRE(i + 1 == count || function->address.value + function->size <= function[1].address.value);
        free(image_function_name(image, function));
        if (function->symbol && !function->is_resolver)
            image_function_named(image, function->symbol);
    }
}

static void check_excerpt(struct excerpter *excerpter, const struct image_function *function)
{
    AUTO_EXCERPT struct excerpt excerpt = excerpt_make(excerpter, function);
    REQUIRE(!function || excerpt.parts.count);
    VEC_EACH (row, &excerpt.rows)
        REQUIRE(row->place.file <= excerpt.files.count && row->copy <= excerpt.copies.count);
}

static void check_sources(struct image *image, struct transfers *transfers)
{
    struct source *source = source_open(image);
    struct excerpter *excerpter = excerpter_open(image, source, transfers);
    CLEANUP(scopes_free) struct scopes scopes = scopes_read(image, source);
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(source_scopes_free) source_scope_vec inlined = {0};
        source_scopes_of_address(source, elf_plus(functions[i].address, functions[i].size / 2), &inlined);
        AUTO_SCOPE struct scope scope = scope_of(&scopes, &functions[i]);
        REQUIRE(inlined.count && scope.namespace && scope.class);
        check_excerpt(excerpter, &functions[i]);
    }
    check_excerpt(excerpter, NULL);
    excerpter_close(excerpter);
    source_close(source);
}

static void check_unwinding(struct image *image)
{
    struct cfi *cfi = cfi_open(image);
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        const struct cfi_row *row = cfi_row_at(cfi, elf_plus(functions[i].address, functions[i].size - 1));
        REQUIRE(!row || row->count <= DWARF_REGISTERS);
    }
    cfi_close(cfi);
}

static void check_loading(struct image *image)
{
    CLEANUP(dynamic_free) struct dynamic dynamic = dynamic_read(image);
    AUTO_VEC function_vec behind = {0};
    VEC_EACH (symbol, &dynamic.symbols) {
        REQUIRE(dynamic_reference(&dynamic, symbol->name));
        if (dynamic_definition(&dynamic, symbol->name, symbol->version))
            dynamic_functions_behind(image, symbol->address, &behind);
    }
    VEC_EACH (function, &behind)
        REQUIRE(*function);
    image_needs(image, image);
    VEC_EACH (usdt, image_usdts(image))
        REQUIRE(image_bytes(image, usdt->at, &(size_t){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!is_worth_trying(data, size))
        return 0;
    AUTO_IMAGE struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open_memory(data, size, "/nowhere/input", &image);
    if (error)
        return 0;
    check_functions(image);
    check_flow(image);
    check_loading(image);
    check_unwinding(image);
    struct transfers *transfers = transfers_open(image);
    check_graphs(image, transfers);
    check_sources(image, transfers);
    transfers_close(transfers);
    return 0;
}
