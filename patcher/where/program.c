#include "patcher/where/program.h"

struct linker {
    struct shelf *shelf;
    struct loader *loader;
    study_vec loaded;
    struct program program;
    uint32_t group;
    size_t expanded; /* members whose needs have been met */
};

size_t program_find(const struct program *program, const struct study *study)
{
    size_t index = 0;
    while (index < program->members.count && program->members.items[index].study != study)
        index++;
    return index;
}

static bool answers_to(struct study *study, const char *name)
{
    const char *soname = study_dynamic(study)->soname;
    return strcmp(name, soname ? soname : image_name(study->image)) == 0 ||
           strcmp(name, image_path(study->image)) == 0;
}

static struct study *find_known(const struct linker *linker, const char *name)
{
    VEC_EACH (member, &linker->program.members)
        if (answers_to(member->study, name))
            return member->study;
    VEC_EACH (study, &linker->loaded)
        if (answers_to(*study, name))
            return *study;
    return NULL;
}

/* An RPATH also serves the libraries below its file, unless the one in need has a RUNPATH. */
static void add_rpaths(const struct program *program, uint32_t index, const char *name, path_vec *paths)
{
    for (;;) {
        const struct member *member = &program->members.items[index];
        const struct dynamic *dynamic = study_dynamic(member->study);
        if (!dynamic->runpath)
            loader_add_folders(dynamic->rpath, image_path(member->study->image), name, paths);
        if (index == 0)
            return;
        index = member->needed_by == index ? 0 : member->needed_by;
    }
}

static void list_places(struct linker *linker, uint32_t needed_by, const char *name, path_vec *paths)
{
    struct study *study = linker->program.members.items[needed_by].study;
    const char *runpath = study_dynamic(study)->runpath, *origin = image_path(study->image);
    if (strchr(name, '/')) {
        VEC_PUSH(paths, loader_expand(name, origin));
        return;
    }
    if (!runpath)
        add_rpaths(&linker->program, needed_by, name, paths);
    loader_add_folders(loader_variable(linker->loader, "LD_LIBRARY_PATH"),
                       image_path(linker->program.members.items[0].study->image), name, paths);
    loader_add_folders(runpath, origin, name, paths);
    loader_add_system(linker->loader, name, paths);
}

static struct study *search(struct linker *linker, uint32_t needed_by, const char *name)
{
    AUTO_PATHS path_vec paths = {0};
    list_places(linker, needed_by, name, &paths);
    VEC_EACH (path, &paths) {
        AUTO_CLOSE int fd = loader_open_file(linker->loader, *path);
        struct study *study = fd < 0 ? NULL : shelf_open(linker->shelf, fd, linker->loader->root);
        if (study)
            return study;
    }
    return NULL;
}

static void add_member(struct linker *linker, struct study *study, size_t needed_by)
{
    if (program_find(&linker->program, study) == linker->program.members.count)
        VEC_PUSH(&linker->program.members, (struct member){study, (uint32_t)needed_by, linker->group});
}

static bool add_library(struct linker *linker, size_t needed_by, const char *name)
{
    struct study *study = find_known(linker, name);
    study = study ? study : search(linker, (uint32_t)needed_by, name);
    if (study)
        add_member(linker, study, needed_by);
    return study != NULL;
}

static void note_missing(struct program *program, const char *name)
{
    VEC_EACH (missing, &program->missing)
        if (strcmp(*missing, name) == 0)
            return;
    VEC_PUSH(&program->missing, name);
}

static void meet_needs(struct linker *linker)
{
    for (; linker->expanded < linker->program.members.count; linker->expanded++) {
        const struct dynamic *dynamic = study_dynamic(linker->program.members.items[linker->expanded].study);
        VEC_EACH (name, &dynamic->needed)
            if (!add_library(linker, linker->expanded, *name))
                note_missing(&linker->program, *name);
    }
}

static void link_executable(struct linker *linker, struct study *executable)
{
    add_member(linker, executable, 0);
    const char *interpreter = study_dynamic(executable)->interpreter;
    AUTO_PATHS path_vec preloads = {0};
    if (interpreter)
        loader_preloads(linker->loader, &preloads);
    VEC_EACH (name, &preloads)
        add_library(linker, 0, *name);
    meet_needs(linker);
    if (interpreter)
        add_library(linker, 0, interpreter);
}

static bool is_needed(const struct linker *linker, struct study *study)
{
    VEC_EACH (other, &linker->loaded)
        VEC_EACH (name, &study_dynamic(*other)->needed)
            if (answers_to(study, *name))
                return true;
    return false;
}

/* What is left was opened by the program. Those that nothing needs come first, and bring in the others. */
static void link_opened(struct linker *linker, bool only_roots)
{
    VEC_EACH (study, &linker->loaded) {
        size_t count = linker->program.members.count;
        if (program_find(&linker->program, *study) < count || (only_roots && is_needed(linker, *study)))
            continue;
        linker->group++;
        add_member(linker, *study, count);
        meet_needs(linker);
    }
}

struct program program_link(struct shelf *shelf, struct loader *loader, const study_vec *loaded)
{
    struct linker linker = {.shelf = shelf, .loader = loader, .loaded = *loaded};
    link_executable(&linker, loaded->items[0]);
    link_opened(&linker, true);
    link_opened(&linker, false);
    return linker.program;
}

void program_free(struct program *program)
{
    VEC_FREE(&program->members);
    VEC_FREE(&program->missing);
}

uint64_t program_hash(const struct program *program)
{
    return hash_bytes(0, program->members.items, program->members.count * sizeof(struct member));
}

/* Whether another dlopen was RTLD_GLOBAL cannot be seen, but if only its library has the symbol, it was. */
static unsigned rank_of(const struct member *member, const struct member *from)
{
    return member->group == 0 ? 0 : member->group == from->group ? 1 : 2;
}

size_t program_bind(const struct program *program, size_t from, const char *symbol, function_vec *functions)
{
    const struct member *caller = &program->members.items[from], *best = NULL;
    const struct dynamic_symbol *reference = dynamic_reference(study_dynamic(caller->study), symbol);
    /* A file's calls of its own IFUNCs are nearly always bound when it is linked. */
    elf_addr address = dynamic_own_ifunc(caller->study->image, symbol);
    if (address.value) {
        dynamic_functions_behind(caller->study->image, address, functions);
        return from;
    }
    for (size_t i = 0; reference && i < program->members.count && (!best || best->group); i++) {
        const struct member *member = &program->members.items[i];
        const struct dynamic_symbol *found =
            dynamic_definition(study_dynamic(member->study), symbol, reference->version);
        if (found && (!best || rank_of(member, caller) < rank_of(best, caller))) {
            best = member;
            address = found->address;
        }
    }
    if (!best)
        return from;
    dynamic_functions_behind(best->study->image, address, functions);
    return (size_t)(best - program->members.items);
}
