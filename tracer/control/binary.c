#include "tracer/control/binary.h"

#include "base/filemap.h"
#include "image/flow.h"
#include "image/source.h"
#include "tracer/control/choosing.h"
#include "tracer/control/outbox.h"
#include "tracer/details/usdts.h"

#include <errno.h>
#include <unistd.h>

static bool is_unchanged(const struct binary *binary)
{
    struct stat now;
    const struct stat *then = &binary->status;
    return fstat(binary->fd, &now) == 0 && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static struct error *binary_open(struct binary *binary, pid_t tid, const struct mapping *mapping)
{
    TRY(mapping_open(tid, mapping, &binary->fd));
    if (fstat(binary->fd, &binary->status) != 0)
        return error_errno("cannot read %s", mapping->path);
    AUTO_FREE char *root = text_format("/proc/%d/root", tid);
    return image_open(binary->fd, mapping->path, root, &binary->image);
}

struct binary *binary_for(struct controller *controller, pid_t tid, const struct mapping *mapping)
{
    /* Each holds its file open, so an inode number cannot come to mean another. */
    for (size_t i = controller->binaries.count; i-- > 0;) {
        struct binary *known = controller->binaries.items[i];
        if (file_id_equal(known->file, mapping->file) && is_unchanged(known))
            return known->image ? known : NULL;
    }
    struct binary *binary = NEW(struct binary);
    *binary = (struct binary){.serial = ++controller->last_serial, .file = mapping->file, .fd = -1};
    AUTO_ERROR struct error *error = binary_open(binary, tid, mapping);
    if (error && error->code != ENOEXEC && error->code != ESTALE && proc_live_thread(tid))
        outbox_note(controller, "not counted: %s", error->message);
    if (binary->fd < 0) {
        binary_free(binary);
        return NULL;
    }
    VEC_PUSH(&controller->binaries, binary);
    return binary->image ? binary : NULL;
}

void binary_read_ahead(void *controller, const struct mapping *own)
{
    struct binary *binary = binary_for(controller, getpid(), own);
    if (binary)
        image_flow(binary->image);
}

static void find_untouchable(struct binary *binary, const struct selection *selection, uint64_t bias)
{
    size_t count = 0;
    const struct image_function *functions = image_functions(binary->image, &count);
    binary->untouchable.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!functions[i].why_untouchable)
            continue;
        struct requests requests = selection_requests(selection, binary->image, &functions[i], bias);
        requests.details = selection_details(selection, binary->image, &functions[i], bias);
        if (requests.probes || requests.hooks || requests.details)
            VEC_PUSH(&binary->untouchable, (struct wanted_function){functions[i].address, requests.details,
                                                                    requests.hooks, requests.probes});
    }
}

bool binary_analyse(struct controller *controller, pid_t tid, const struct mappings *mappings,
                    struct binary *binary, uint64_t bias)
{
    if (binary->planner)
        return true;
    VEC_FREE(&binary->sites);
    struct selection selection = choosing_for(controller, tid, mappings, binary, bias);
    sites_find(binary->image, &selection, bias, &binary->sites);
    find_untouchable(binary, &selection, bias);
    free(binary->has_run);
    binary->has_run = alloc_zeroed(binary->sites.count, sizeof *binary->has_run);
    bitset_free(&binary->lost);
    binary->lost = bitset_new(0, binary->sites.count);
    AUTO_ERROR struct error *error = planner_create(binary->image, &binary->sites, &binary->planner);
    if (error)
        outbox_note(controller, "not counted: %s", error->message);
    return !error;
}

/* `next` goes through the sites, which are in the functions' order. */
static const char *why_left_out(const site_vec *sites, size_t *next, const struct image_function *function)
{
    while (*next < sites->count && (!sites->items[*next].counts || sites->items[*next].function < function))
        ++*next;
    if (*next < sites->count && sites->items[*next].function == function)
        return NULL;
    return function->why_untouchable ? function->why_untouchable : WHY_NOT_SELECTED;
}

static void announce_left_out(struct controller *controller, const struct binary *binary)
{
    size_t count = 0;
    const struct image_function *functions = image_functions(binary->image, &count);
    AUTO_VEC VEC(elf_addr) run = {0};
    const char *run_why = NULL;
    for (size_t i = 0, next = 0; i <= count; i++) {
        const char *why = i < count ? why_left_out(&binary->sites, &next, &functions[i]) : NULL;
        if (why != run_why && run.count) {
            outbox_uncounted(controller, binary, run_why, run.items, run.count);
            run.count = 0;
        }
        if ((run_why = why))
            VEC_PUSH(&run, functions[i].address);
    }
}

static void announce_wanted(struct controller *controller, const struct binary *binary)
{
    AUTO_VEC VEC(struct wanted_function) wanted = {0};
    VEC_CLONE(&wanted, &binary->untouchable);
    VEC_EACH (site, &binary->sites)
        if (site->details || site->hooks || site->probes)
            VEC_PUSH(&wanted, (struct wanted_function){site->function->address, site->details, site->hooks,
                                                       site->probes});
    if (!wanted.count)
        return;
    size_t size = wanted.count * sizeof *wanted.items;
    struct message_wanted *message = OUTBOX_ADD(controller, MESSAGE_WANTED, message_wanted, size);
    message->binary = binary->serial;
    message->count = (uint32_t)wanted.count;
    memcpy(message->functions, wanted.items, size);
}

void binary_announce(struct controller *controller, struct binary *binary, pid_t pid)
{
    if (binary->announced)
        return;
    binary->announced = true;
    const char *path = image_path(binary->image);
    struct message_binary *message = OUTBOX_ADD(controller, MESSAGE_BINARY, message_binary, strlen(path) + 1);
    message->serial = binary->serial;
    message->pid = pid;
    message->fd = binary->fd;
    message->file = binary->file;
    message->version = file_version(&binary->status);
    memcpy(message->path, path, strlen(path) + 1);
    announce_left_out(controller, binary);
    announce_wanted(controller, binary);
    usdts_announce(controller, binary);
}

void binary_free(struct binary *binary)
{
    planner_free(binary->planner);
    map_free(&binary->charts_sent);
    VEC_FREE(&binary->untouchable);
    source_close(binary->source);
    free(binary->has_run);
    VEC_FREE(&binary->sites);
    bitset_free(&binary->chosen);
    bitset_free(&binary->lost);
    image_cleanup(&binary->image);
    cleanup_close(&binary->fd);
    free(binary);
}
