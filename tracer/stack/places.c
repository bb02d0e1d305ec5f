#include "tracer/stack/places.h"

#include "tracer/naming/first_frame.h"

#include <errno.h>

static bool is_vdso(const struct mapping *mapping)
{
    return strcmp(mapping->path, "[vdso]") == 0;
}

static struct error *open_image(const struct snapshot *snapshot, const struct mapping *mapping,
                                struct image **image)
{
    if (is_vdso(mapping)) {
        size_t size = mapping->end.value - mapping->start.value;
        AUTO_FREE void *bytes = alloc_zeroed(size, 1);
        size = memory_read_some(snapshot->memory, mapping->start, bytes, size);
        return image_open_memory(bytes, size, mapping->path, image);
    }
    pid_t tid = proc_live_thread(snapshot->pid);
    AUTO_CLOSE int fd = -1;
    TRY(mapping_open(tid, mapping, &fd));
    AUTO_FREE char *root = text_format("/proc/%d/root", tid);
    return image_open(fd, mapping->path, root, image);
}

static const struct place_module *module_of(struct places *places, const struct mapping *mapping)
{
    VEC_EACH (known, &places->modules)
        if (file_id_equal(known->mapping->file, mapping->file))
            return known;
    struct place_module module = {.mapping = mapping};
    AUTO_ERROR struct error *error = open_image(places->snapshot, mapping, &module.image);
    if (!error) {
        image_resolve_ifuncs(module.image);
        module.source = source_open(module.image);
        if (image_caveat(module.image))
            VEC_PUSH(&places->caveats,
                     text_format("%s: %s", image_name(module.image), image_caveat(module.image)));
    } else if (error->code != ENOEXEC && error->code != ESTALE && !mapping->shared) {
        VEC_PUSH(&places->caveats, text_format("some frames have no name: %s", error->message));
    }
    VEC_PUSH(&places->modules, module);
    return &places->modules.items[places->modules.count - 1];
}

static const char *jit_name(struct places *places, run_addr address)
{
    if (!places->has_read_jit) {
        places->has_read_jit = true;
        AUTO_ERROR struct error *error = perf_map_update(&places->jit, places->snapshot->pid, 0);
        if (error)
            VEC_PUSH(&places->caveats, text_copy(error->message));
    }
    const struct symbol *symbol = perf_map_find(&places->jit, address);
    return symbol ? symbol->name : NULL;
}

static struct place place_in(const struct place_module *module, elf_addr address)
{
    const struct image_function *function = image_function_at(module->image, address);
    return (struct place){.function = function ? image_function_name(module->image, function)
                                               : text_copy(image_gap_name(module->image, address)),
                          .module = image_name(module->image),
                          .source = source_of_address(module->source, address)};
}

static struct place place_at(struct places *places, run_addr address)
{
    const struct mapping *mapping = mappings_find(unwinder_mappings(places->snapshot->unwinder), address);
    bool has_file = mapping && (mapping->file.inode || is_vdso(mapping));
    const struct place_module *module = has_file ? module_of(places, mapping) : NULL;
    uint64_t bias = 0;
    if (module && module->image && image_bias(module->image, mapping->start, mapping->offset, &bias))
        return place_in(module, run_to_elf(address, bias));
    const char *name = jit_name(places, address);
    if (name)
        return (struct place){.function = text_copy(name), .module = "[jit]"};
    return (struct place){.function = text_copy("[unknown]"),
                          .module = has_file ? basename(mapping->path) : "[anon]"};
}

struct place places_find(struct places *places, const struct stack_frame *frame)
{
    struct place place = place_at(places, stack_frame_site(frame));
    if (!frame->is_signal)
        return place;
    free(place.function);
    return (struct place){.function = text_copy("[signal handler called]"), .module = place.module};
}

bool places_is_outermost(struct places *places, const struct stack_frame *frame)
{
    AUTO_FREE char *name = places_find(places, frame).function;
    return is_first_frame(name);
}

void places_free(struct places *places)
{
    VEC_EACH (module, &places->modules) {
        source_close(module->source);
        image_close(module->image);
    }
    VEC_FREE(&places->modules);
    VEC_EACH (caveat, &places->caveats)
        free(*caveat);
    VEC_FREE(&places->caveats);
    perf_map_free(&places->jit);
}
