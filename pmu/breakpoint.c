#include "pmu/breakpoint.h"

#include "base/proc.h"
#include "image/pattern.h"
#include "image/variable.h"
#include "pmu/names/names.h"

#include <ctype.h>
#include <elf.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>

#define DEFAULT_LENGTH 4
#define MAX_LENGTH 8

/* NAME[+OFFSET][@MODULE][/LENGTH], taken apart. */
struct watch {
    char *name;
    const char *module; /* or NULL */
    uint64_t offset;
    uint64_t length; /* or 0 */
};

struct place {
    run_addr address;
    uint64_t size;
    bool is_thread_local, is_local, is_in_program;
    char *module;
};

typedef VEC(struct place) place_vec;

static bool is_length(uint64_t length)
{
    return length && length <= MAX_LENGTH && !(length & (length - 1));
}

static char *cut_at(char *text, char mark)
{
    char *at = strrchr(text, mark);
    if (at)
        *at++ = '\0';
    return at;
}

/* Cuts `text` up. */
static struct error *parse_watch(char *text, struct watch *watch)
{
    const char *length = cut_at(text, '/');
    *watch = (struct watch){.name = text, .module = cut_at(text, '@')};
    const char *offset = cut_at(text, '+');
    if (length && (!event_number_parse(length, &watch->length) || !is_length(watch->length)))
        return error_new("a breakpoint is 1, 2, 4 or 8 bytes long, not '%s'", length);
    if (!*text || (offset && !event_number_parse(offset, &watch->offset)) ||
        (watch->module && !*watch->module))
        return error_new("write mem:ADDRESS[/LENGTH][:rwx] or mem:NAME[+OFFSET][@MODULE][/LENGTH][:rwx]");
    return NULL;
}

static struct error *cut_access(char *text, struct perf_event_attr *attr)
{
    char *colon = strrchr(text, ':');
    attr->bp_type = HW_BREAKPOINT_RW;
    if (!colon || (colon > text && colon[-1] == ':'))
        return NULL;
    *colon = '\0';
    const char *access = colon + 1;
    if (strcmp(access, "w") == 0)
        attr->bp_type = HW_BREAKPOINT_W;
    else if (strcmp(access, "x") == 0)
        attr->bp_type = HW_BREAKPOINT_X;
    else if (strcmp(access, "r") == 0)
        return error_new("x86 cannot watch reads alone; count :rw and :w, and subtract");
    else if (strcmp(access, "rw") != 0 && strcmp(access, "wr") != 0)
        return error_new("a breakpoint's access is w, rw or x, not '%s'", access);
    return NULL;
}

static struct error *aim(struct perf_event_attr *attr, uint64_t address, uint64_t length)
{
    attr->bp_addr = address;
    attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : length;
    if (attr->bp_type != HW_BREAKPOINT_X && address % length)
        return error_new("0x%" PRIx64 " is not a multiple of the length, %" PRIu64
                         "; give a shorter one, as in /1",
                         address, length);
    return NULL;
}

struct error *breakpoint_encode(const char *text, struct event *event)
{
    AUTO_FREE char *copy = text_copy(text);
    event->attr.type = PERF_TYPE_BREAKPOINT;
    TRY(cut_access(copy, &event->attr));
    AUTO_FREE char *variable = text_copy(copy);
    struct watch watch;
    TRY(parse_watch(copy, &watch));
    if (!isdigit((unsigned char)*watch.name)) {
        event->variable = TAKE(variable);
        /* Another program has something else at that address. */
        event->attr.remove_on_exec = true;
        return aim(&event->attr, PAGE_BYTES, DEFAULT_LENGTH); /* so that it can be tried */
    }
    uint64_t address = 0;
    if (!event_number_parse(watch.name, &address) || watch.module || watch.offset > UINT64_MAX - address)
        return error_new("'%s' is not an address; write one as in 0x404028", variable);
    return aim(&event->attr, address + watch.offset, watch.length ? watch.length : DEFAULT_LENGTH);
}

bool events_have_variables(const event_vec *events)
{
    VEC_EACH (event, events)
        if (event->variable)
            return true;
    return false;
}

static void places_free(place_vec *places)
{
    VEC_EACH (place, places)
        free(place->module);
    VEC_FREE(places);
}

/* `guess` is NULL, or gets the nearest function's name. */
static void find_in_image(struct image *image, const char *name, bool is_code, image_variable_vec *found,
                          struct guess *guess)
{
    if (!is_code) {
        image_find_variables(image, name, found);
        return;
    }
    struct pattern pattern = {0};
    AUTO_ERROR struct error *error = pattern_parse(name, &pattern);
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    image_resolve_ifuncs(image);
    for (size_t i = 0; !error && i < count; i++)
        if (!functions[i].is_resolver && pattern_matches(&pattern, image, &functions[i], 0))
            VEC_PUSH(found, (struct image_variable){.address = functions[i].address,
                                                    .size = functions[i].size,
                                                    .is_local = true});
    if (!error && guess)
        pattern_guess_in_image(&pattern, image, guess);
    pattern_free(&pattern);
}

static void find_in_mapping(pid_t tid, const struct mapping *mapping, const char *name, bool is_code,
                            place_vec *places, struct guess *guess)
{
    AUTO_CLOSE int fd = -1;
    AUTO_IMAGE struct image *image = NULL;
    AUTO_FREE char *root = text_format("/proc/%d/root", tid);
    AUTO_ERROR struct error *error = mapping_open(tid, mapping, &fd);
    if (!error)
        error = image_open(fd, mapping->path, root, &image);
    uint64_t bias = 0;
    if (error || !image_bias(image, mapping->start, mapping->offset, &bias))
        return;
    elf_addr start, end, entry = run_to_elf(RUN_ADDR(proc_auxv(tid, AT_ENTRY)), bias);
    image_code_range(image, &start, &end);
    AUTO_VEC image_variable_vec found = {0};
    find_in_image(image, name, is_code, &found, guess);
    VEC_EACH (variable, &found)
        VEC_PUSH(places,
                 (struct place){.address = elf_to_run(variable->address, bias),
                                .size = variable->size,
                                .is_thread_local = variable->is_thread_local,
                                .is_local = variable->is_local,
                                .is_in_program = entry.value >= start.value && entry.value < end.value,
                                .module = text_copy(image_name(image))});
}

/* The program's own variable goes before a library's. It may be the copy that the library uses too. */
static void keep_relevant(place_vec *places, const struct watch *watch, const name_list *modules)
{
    bool is_in_program = false, is_exported_by_module = false;
    AUTO_FREE bool *is_named = alloc_zeroed(places->count + 1, sizeof(bool));
    for (size_t i = 0; i < places->count; i++) {
        VEC_EACH (module, modules)
            is_named[i] |= strcmp(*module, places->items[i].module) == 0;
        is_exported_by_module |= is_named[i] && !places->items[i].is_local;
    }
    VEC_EACH (place, places)
        is_in_program |=
            place->is_in_program && (!watch->module || (is_exported_by_module && !place->is_local));
    for (size_t i = places->count; i-- > 0;)
        if (is_in_program ? !places->items[i].is_in_program : !is_named[i]) {
            free(places->items[i].module);
            VEC_REMOVE(places, i);
        }
}

static struct error *find_places(pid_t pid, const struct watch *watch, bool is_code, place_vec *places,
                                 struct guess *guess)
{
    pid_t tid = proc_live_thread(pid);
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(tid, &mappings));
    AUTO_FREE char *module = watch->module ? text_copy(watch->module) : NULL;
    AUTO_NAMES name_list named = {0};
    struct file_id last = {0};
    VEC_EACH (mapping, &mappings.all) {
        if (!mapping->executable || !mapping->file.inode || mapping->shared ||
            file_id_equal(mapping->file, last))
            continue;
        last = mapping->file;
        if (pattern_matches_module(&(struct pattern){.module = module}, mapping->path))
            VEC_PUSH(&named, text_copy(basename(mapping->path)));
        find_in_mapping(tid, mapping, watch->name, is_code, places, guess);
    }
    keep_relevant(places, watch, &named);
    return NULL;
}

static struct error *ambiguous(const place_vec *places, const char *name)
{
    const char *first = places->items[0].module, *last = places->items[places->count - 1].module;
    if (strcmp(first, last) != 0)
        return error_new("%s is in several modules; write %s@%s or %s@%s", name, name, first, name, last);
    return error_new("%s has %zu things called %s; give the whole symbol as 'nm' shows it, or an address",
                     first, places->count, name);
}

static struct error *resolve(struct event *event, pid_t pid)
{
    AUTO_FREE char *copy = text_copy(event->variable);
    struct watch watch;
    TRY(parse_watch(copy, &watch));
    bool is_code = event->attr.bp_type == HW_BREAKPOINT_X;
    CLEANUP(places_free) place_vec places = {0};
    TRY(find_places(pid, &watch, is_code, &places, NULL));
    if (!places.count) {
        /* Guessing reads every name while the command may be waiting, so only a failure pays for it. */
        AUTO_GUESS struct guess guess = {.typed = watch.name};
        if (is_code)
            error_free(find_places(pid, &watch, is_code, &places, &guess));
        AUTO_FREE char *advice =
            guess_advice(&guess, "it needs a symbol, and one that is loaded later needs -p");
        return error_new("there is no %s %s in %s; %s", is_code ? "function" : "global or static variable",
                         watch.name, watch.module ? watch.module : "the program or its libraries", advice);
    }
    if (places.count > 1)
        return ambiguous(&places, watch.name);
    const struct place *place = &places.items[0];
    if (place->is_thread_local)
        return error_new("%s is thread-local, so it has no one address", watch.name);
    if (place->size && watch.offset >= place->size)
        return error_new("%s has only %" PRIu64 " bytes", watch.name, place->size);
    uint64_t length = watch.length ? watch.length : place->size - watch.offset;
    if (!is_code && !is_length(length))
        return error_new("%s has %" PRIu64 " bytes, and a breakpoint covers 1, 2, 4 or 8; pick some, as in "
                         "mem:%s+0/1",
                         watch.name, place->size, watch.name);
    return aim(&event->attr, place->address.value + watch.offset, length);
}

struct error *events_resolve(event_vec *events, pid_t pid)
{
    VEC_EACH (event, events)
        if (event->variable)
            TRY(error_wrap(resolve(event, pid), "cannot watch %s", event->name));
    return NULL;
}
