/* A module's variables are in place once its code is. The kernel does not report munmap(), so after a
 * dlclose() they seem to stay until something else is mapped there. */
#include "tracer/front/data.h"

#include "image/loading.h"
#include "image/variable.h"

bool data_filter_concerns(const pattern_vec *filters, const char *path)
{
    VEC_EACH (pattern, filters)
        if (!pattern_is_run_range(pattern) && (!path || pattern_matches_module(pattern, path)))
            return true;
    return false;
}

static void add_variables(const struct pattern *pattern, const struct image *image, range_vec *picked)
{
    AUTO_VEC image_variable_vec variables = {0};
    image_match_variables(image, pattern, &variables);
    VEC_EACH (variable, &variables)
        if (!variable->is_thread_local)
            ranges_add(picked, variable->address.value,
                       variable->address.value + (variable->size ? variable->size : 1));
}

static void add_picked(const struct pattern *pattern, const struct module *module, range_vec *picked)
{
    if (!module->image || pattern_is_run_range(pattern) || !pattern_matches_module(pattern, module->path))
        return;
    if (pattern->function) {
        add_variables(pattern, module->image, picked);
        return;
    }
    AUTO_VEC range_vec segments = {0};
    image_segments(module->image, false, &segments);
    uint64_t low = pattern->is_range ? pattern->low : 0,
             high = pattern->is_range ? pattern->high : UINT64_MAX;
    VEC_EACH (segment, &segments)
        ranges_add(picked, segment->start > low ? segment->start : low,
                   segment->end < high ? segment->end : high);
}

bool data_pattern_matches(const struct pattern *pattern, const struct module *module)
{
    AUTO_VEC range_vec picked = {0};
    add_picked(pattern, module, &picked);
    return picked.count > 0;
}

const range_vec *data_picked_in(struct module *module)
{
    if (module->knows_picked_data)
        return &module->picked_data;
    module->knows_picked_data = true;
    VEC_EACH (pattern, module->ledger->data_filters)
        add_picked(pattern, module, &module->picked_data);
    ranges_tidy(&module->picked_data);
    return &module->picked_data;
}

void data_see_code(struct layout *layout, const struct region *code)
{
    struct module *module = code->module;
    const struct region *old = layout_data_at(layout, code->start);
    if (old && old->module == module && old->bias == code->bias)
        return;
    layout_remove_data(layout, code->start, code->end);
    if (!module || !module->image || !data_picked_in(module)->count)
        return;
    /* A second mapping of some of its code brings no variables. */
    elf_addr start, end;
    image_code_range(module->image, &start, &end);
    if (code->start.value > elf_to_run(start, code->bias).value)
        return;
    image_load_range(module->image, &start, &end);
    layout_put_data(layout, (struct region){.start = elf_to_run(start, code->bias),
                                            .end = elf_to_run(end, code->bias),
                                            .module = module,
                                            .bias = code->bias});
}

/* A library's zeroed variables are anonymous memory, like what may come in their place. The kernel reports
 * them from their first page on, or in pieces after the program has protected some. */
static bool is_own_mapping(struct region *data, const struct record_mapping *mapping)
{
    if (mapping->file.inode) {
        AUTO_FREE char *path = text_copy(mapping->path);
        mapping_strip_deleted(path);
        return strcmp(path, data->module->path) == 0;
    }
    uint64_t zeroes = page_ceil(elf_to_run(image_zeroes_start(data->module->image), data->bias).value);
    if (mapping->start.value < zeroes)
        return false;
    data->is_protected |= !mapping->is_writable;
    return mapping->start.value == zeroes || data->is_protected;
}

void data_see_mapping(struct layout *layout, const struct module *program,
                      const struct record_mapping *mapping)
{
    for (size_t i = layout->data.count; i--;) {
        struct region *data = &layout->data.items[i];
        if (data->start.value < mapping->end.value && mapping->start.value < data->end.value &&
            data->module != program && !is_own_mapping(data, mapping))
            VEC_REMOVE(&layout->data, i);
    }
}

bool data_filter_keeps(const pattern_vec *filters, const struct layout *layout,
                       const struct record_sample *sample)
{
    if (!filters->count || !sample->has_data_address)
        return true;
    uint64_t address = sample->data_address.value;
    VEC_EACH (pattern, filters)
        if (pattern_is_run_range(pattern) && address >= pattern->low && address < pattern->high)
            return true;
    const struct region *data = layout_data_at(layout, sample->data_address);
    return data &&
           ranges_overlap(data_picked_in(data->module), address - data->bias, address - data->bias + 1);
}
