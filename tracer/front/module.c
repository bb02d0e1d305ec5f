#include "tracer/front/module.h"

#include "image/origin.h"
#include "tracer/front/function.h"

struct module *module_new(struct ledger *ledger, const char *path, struct image *image)
{
    struct module *module = NEW(struct module);
    *module = (struct module){.ledger = ledger, .path = text_copy(path), .image = image, .doubt_round = 1};
    module->may_be_rebuilt = origin_of(path) == ORIGIN_USER;
    if (ledger->why_no_counts)
        module->why_uncounted = text_copy(ledger->why_no_counts);
    return module;
}

static void *prepare_source(void *source)
{
    source_prepare(source);
    source_prepare_addresses(source);
    return NULL;
}

void module_read_ahead(struct module *module)
{
    if (!module->source && module->image && image_has_dwarf(module->image, "debug_info"))
        task_start(&module->reading, prepare_source, module_source(module));
}

void module_free(struct module *module)
{
    task_await(&module->reading);
    module_free_functions(module);
    VEC_FREE(&module->picked_data);
    excerpter_close(module->excerpter);
    source_close(module->source);
    cfi_close(module->cfi);
    block_reader_close(module->blocks);
    transfers_close(module->transfers);
    if (module->image)
        image_close(module->image);
    free(module->why_uncounted);
    free(module->problem);
    free(module->path);
    free(module);
}

const char *module_name(const struct module *module)
{
    return module->image ? image_name(module->image) : basename(module->path);
}

module_ref module_row(struct module *module)
{
    if (module->ref.value)
        return module->ref;
    struct module_row row = {.name = module_name(module), .path = module->path};
    if (module->image)
        row.build_id = image_build_id(module->image);
    if (module->image && image_caveat(module->image))
        ledger_note(module->ledger, "%s: %s", row.name, image_caveat(module->image));
    if (module->problem)
        ledger_note(module->ledger, "the functions of %s have no names: %s", row.name, module->problem);
    return module->ref = writer_add_module(module->ledger->writer, &row);
}

struct source *module_source(struct module *module)
{
    task_await(&module->reading);
    if (!module->source)
        module->source = source_open(module->image);
    return module->source;
}

struct transfers *module_transfers(struct module *module)
{
    task_await(&module->reading);
    if (!module->transfers)
        module->transfers = transfers_open(module->image);
    return module->transfers;
}

struct block_reader *module_blocks(struct module *module)
{
    if (!module->blocks)
        module->blocks = block_reader_open(module->image, module_transfers(module));
    return module->blocks;
}

const struct cfi_row *module_cfi_row(struct module *module, elf_addr address)
{
    task_await(&module->reading);
    if (!module->cfi && module->image)
        module->cfi = cfi_open(module->image);
    return module->cfi ? cfi_row_at(module->cfi, address) : NULL;
}

void module_note_if_overwritten(struct module *module)
{
    if (module->image && module->ref.value && image_is_overwritten(module->image))
        ledger_warn(module->ledger,
                    "%s was written over in place during the recording, so the names, lines and stacks that "
                    "were read from it afterwards may be wrong",
                    module->path);
}
