#include "report/export/pprof_tables.h"

#include "report/export/module.h"
#include "report/export/pprof_fields.h"
#include "report/text/text.h"

#define MAPPING_SIZE ((uint64_t)1 << 47) /* beyond any address in a process */

void pprof_tables_free(struct pprof_tables *tables)
{
    VEC_FREE(&tables->profile);
    intern_free(&tables->strings);
    intern_free(&tables->functions);
    intern_free(&tables->locations);
    map_free(&tables->mapping_by_module);
}

uint64_t pprof_string(struct pprof_tables *tables, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text ? text : "");
    bool is_new = false;
    uint32_t number = intern_bytes(&tables->strings, harmless, strlen(harmless) + 1, &is_new);
    if (is_new)
        message_put_bytes(&tables->profile, PROFILE_STRING, harmless, strlen(harmless));
    return number - 1;
}

/* The id of a function or a location, which `body` still lacks. */
static uint64_t id_of(struct pprof_tables *tables, struct intern_table *known, unsigned field, message *body)
{
    bool is_new = false;
    uint32_t id = intern_bytes(known, body->count ? (void *)body->items : "", body->count, &is_new);
    if (is_new) {
        message_put_number(body, FIELD_ID, id);
        message_put_message(&tables->profile, field, body);
    }
    return id;
}

/* -disasm picks samples by their address alone, so each module gets a range of its own. The program's, the
 * first, and the kernel's span everything, which tells pprof that their addresses need no adjusting. */
static uint64_t mapping_start(const struct pprof_tables *tables, uint64_t id)
{
    return id <= 1 || id == tables->kernel_mapping ? 0 : id * MAPPING_SIZE;
}

struct error *pprof_put_mappings(struct pprof_tables *tables)
{
    AUTO_MODULES export_modules modules = {0};
    TRY(export_modules_load(tables->export, &modules));
    VEC_EACH (module, &modules) {
        AUTO_VEC message mapping = {0};
        uint64_t id = (uint64_t)(module - modules.items) + 1;
        map_put(&tables->mapping_by_module, (uint64_t)module->id)->number = id;
        message_put_number(&mapping, FIELD_ID, id);
        if (strcmp(module->name, "[kernel]") == 0)
            tables->kernel_mapping = id;
        uint64_t start = mapping_start(tables, id);
        message_put_number(&mapping, MAPPING_START, start);
        message_put_number(&mapping, MAPPING_LIMIT, start ? start + MAPPING_SIZE : UINT64_MAX);
        message_put_number(&mapping, MAPPING_FILE,
                           pprof_string(tables, *module->path ? module->path : module->name));
        message_put_number(&mapping, MAPPING_BUILD_ID, pprof_string(tables, module->build_id));
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            message_put_number(&mapping, field, true);
        message_put_message(&tables->profile, PROFILE_MAPPING, &mapping);
    }
    return NULL;
}

/* pprof strips brackets from a name that equals its symbol, taking it for one that is still to be tidied. */
static void put_line(struct pprof_tables *tables, message *location, const struct routine *routine,
                     const char *mark, const char *file, int64_t line)
{
    const struct profile_function *source =
        routine->kind == ROUTINE_FUNCTION
            ? profile_function_with(&tables->export->profile, routine->function_id)
            : NULL;
    AUTO_FREE char *plain = export_name(tables->export, routine);
    AUTO_FREE char *name = routine->kind == ROUTINE_REASON ? text_format("[blocked in %s]", plain)
                                                           : text_format("%s%s", plain, mark);
    uint64_t name_index = pprof_string(tables, name), symbol_index = pprof_string(tables, routine->symbol);
    AUTO_VEC message function = {0}, entry = {0};
    message_put_number(&function, FUNCTION_NAME, name_index);
    message_put_number(&function, FUNCTION_SYMBOL, symbol_index == name_index ? 0 : symbol_index);
    message_put_number(&function, FUNCTION_FILE, pprof_string(tables, file));
    message_put_number(&function, FUNCTION_START_LINE, source ? (uint64_t)source->line : 0);
    message_put_number(&entry, LINE_FUNCTION, id_of(tables, &tables->functions, PROFILE_FUNCTION, &function));
    message_put_number(&entry, LINE_NUMBER, (uint64_t)line);
    message_put_message(location, LOCATION_LINE, &entry);
}

static uint64_t end_location(struct pprof_tables *tables, message *location, const struct routine *routine,
                             int64_t address)
{
    const union map_value *mapping = map_find(&tables->mapping_by_module, (uint64_t)routine->module_id);
    uint64_t id = mapping ? mapping->number : 0;
    message_put_number(location, LOCATION_MAPPING, id);
    message_put_number(location, LOCATION_ADDRESS, mapping_start(tables, id) + (uint64_t)address);
    return id_of(tables, &tables->locations, PROFILE_LOCATION, location);
}

uint64_t pprof_location(struct pprof_tables *tables, const struct routine *routine)
{
    const struct profile_function *source =
        profile_function_with(&tables->export->profile, routine->function_id);
    AUTO_VEC message location = {0};
    put_line(tables, &location, routine,
             export_lacks_calls(tables->export, routine) ? UNKNOWN_CALLS_MARK : "",
             source ? source->file : NULL, source ? source->line : 0);
    return end_location(tables, &location, routine, routine->address);
}

/* One instruction's frames: those that are inlined there, and then their holder's. */
struct instruction {
    const struct path *path;
    uint32_t depth, holder_depth;
    bool is_return_address;
};

static struct instruction instruction_at(const struct paths *paths, const struct path *path, uint32_t depth)
{
    const struct routine *routines = paths->routines.items;
    struct instruction found = {path, depth, depth, false};
    while (found.holder_depth + 1 < path_frame_count(path) &&
           routines[path_routine(paths, path, found.holder_depth)].kind == ROUTINE_INLINED)
        found.holder_depth++;
    found.is_return_address =
        depth > 0 && routine_is_in_kernel(&routines[path_routine(paths, path, depth - 1)]) ==
                         routine_is_in_kernel(&routines[path_routine(paths, path, depth)]);
    return found;
}

static uint64_t location_of_instruction(struct pprof_tables *tables, const struct paths *paths,
                                        struct instruction at)
{
    AUTO_VEC message location = {0};
    for (uint32_t depth = at.depth; depth <= at.holder_depth; depth++) {
        const struct stored_frame *frame = &paths->table.frames.items[path_frame(paths, at.path, depth)];
        put_line(tables, &location, &paths->routines.items[path_routine(paths, at.path, depth)], "",
                 frame->file, frame->line);
    }
    int64_t address = paths->table.frames.items[path_frame(paths, at.path, at.depth)].address;
    return end_location(tables, &location, &paths->routines.items[path_routine(paths, at.path, at.depth)],
                        address && at.is_return_address ? (int64_t)((uint64_t)address - 1) : address);
}

void pprof_list_locations(struct pprof_tables *tables, const struct paths *paths, const struct path *path,
                          uint64_t *known, message *list)
{
    if (path->reason)
        message_put_varint(list, pprof_location(tables, &paths->routines.items[path->reason]));
    for (uint32_t depth = 0; depth < path_frame_count(path);) {
        struct instruction at = instruction_at(paths, path, depth);
        uint64_t *id = &known[2 * (size_t)path_frame(paths, path, depth) + at.is_return_address];
        if (!*id)
            *id = location_of_instruction(tables, paths, at);
        message_put_varint(list, *id);
        depth = at.holder_depth + 1;
    }
    if (path->stack.is_truncated && tables->export->profile.session.stacks)
        message_put_varint(list, pprof_location(tables, &paths->routines.items[paths->truncated]));
}
