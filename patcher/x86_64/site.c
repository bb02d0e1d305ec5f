#include "patcher/site.h"

#include "image/flow.h"
#include "patcher/x86_64/opcodes.h"

#include <sys/syscall.h>

#define FUNCTIONS_PER_RELEASE 8192

elf_addr site_address(const struct image *image, const struct image_function *function)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    size_t available = 0;
    const uint8_t *code = image_bytes(image, function->address, &available);
    if (code && available > sizeof endbr64 && function->size > sizeof endbr64 &&
        memcmp(code, endbr64, sizeof endbr64) == 0)
        return elf_plus(function->address, sizeof endbr64);
    return function->address;
}

static size_t first_not_before(const site_vec *sites, elf_addr address)
{
    return VEC_PARTITION_POINT(sites, site, site->at.value < address.value);
}

const struct site *sites_at(const site_vec *sites, elf_addr address)
{
    size_t index = first_not_before(sites, address);
    return index < sites->count && sites->items[index].at.value == address.value ? &sites->items[index]
                                                                                 : NULL;
}

static void add_watch(site_vec *sites, struct site watched)
{
    size_t index = first_not_before(sites, watched.at);
    if (index < sites->count && sites->items[index].at.value == watched.at.value) {
        watched.counts = sites->items[index].counts;
        watched.details = sites->items[index].details;
        watched.hooks = sites->items[index].hooks;
        watched.probes = sites->items[index].probes;
        watched.first_byte = sites->items[index].first_byte;
        sites->items[index] = watched;
    } else {
        VEC_INSERT(sites, index, watched);
    }
}

static bool watch_entry(struct image *image, site_vec *sites, const char *symbol, enum watch watch)
{
    const struct image_function *function = image_function_named(image, symbol);
    if (!function || function->why_untouchable)
        return false;
    add_watch(sites,
              (struct site){.at = site_address(image, function), .function = function, .watch = watch});
    return true;
}

/* glibc's loader closes a library's file once it is mapped. That is the only moment that always comes before
 * the library's IFUNC resolvers run: _dl_debug_state() is called after them at start-up. */
static bool is_glibc_loader(const struct image *image)
{
    return !strncmp(image_name(image), "ld-linux", 8) || !strncmp(image_name(image), "ld-2.", 5);
}

/* Or a program that is linked with it statically. */
static bool is_libc(struct image *image)
{
    return image_function_named(image, "__libc_start_main") || !strncmp(image_name(image), "libpthread", 10);
}

static enum watch watch_for_syscall(struct image *image, int32_t number, bool is_go)
{
    switch (number) {
    case SYS_rt_sigprocmask:
        return is_libc(image) ? WATCH_MASK : WATCH_NONE;
    case SYS_close:
        return is_glibc_loader(image) ? WATCH_MAPPED : WATCH_NONE;
    case SYS_mmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
        return is_go ? WATCH_NONE : WATCH_SYSCALL;
    case FLOW_ANY_SYSCALL:
    case SYS_rt_sigaction:
    case SYS_arch_prctl:
    case SYS_prctl:
    case SYS_seccomp:
    case SYS_ptrace:
    case SYS_execve:
    case SYS_execveat:
        return WATCH_SYSCALL;
    default:
        return WATCH_NONE;
    }
}

static void watch_syscalls(struct image *image, site_vec *sites)
{
    size_t count = 0;
    const struct flow_syscall *calls = flow_syscalls(image_flow(image), &count);
    for (size_t i = 0; i < count; i++) {
        const struct image_function *function = image_function_at(image, calls[i].before);
        enum watch watch = function ? watch_for_syscall(image, calls[i].number, function->is_go) : WATCH_NONE;
        if (watch && !function->why_untouchable)
            add_watch(sites, (struct site){.at = calls[i].before,
                                           .function = function,
                                           .before_syscall = calls[i].distance,
                                           .watch = watch});
    }
}

/* LeakSanitizer stops the program's threads with ptrace, from a clone that no tracer may follow. */
static void watch_leak_check(struct image *image, site_vec *sites)
{
    if (!watch_entry(image, sites, "_ZN11__sanitizer12StopTheWorldEPFvRKNS_20SuspendedThreadsListEPvES3_",
                     WATCH_TRACER))
        watch_entry(image, sites, "__lsan_do_leak_check", WATCH_TRACER);
}

static bool may_loop_before_a_call(struct image *image, const struct image_function *function)
{
    size_t count = 0;
    const struct flow_jump *jumps = flow_jumps_into(image_flow(image), function->address,
                                                    elf_plus(function->address, function->size), &count);
    if (!count || jumps[0].to.value > site_address(image, function).value)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!jumps[i].from_inside)
            return true;
    return false;
}

/* Nearly every Go function jumps back to its entry, but only to repeat a stack check that it has not passed.
 */
static bool loops_to_first_bytes(struct image *image, const struct image_function *function)
{
    size_t count = 0;
    const struct flow_jump *jumps = flow_jumps_into(
        image_flow(image), function->address, elf_plus(site_address(image, function), JUMP_SIZE), &count);
    for (size_t i = 0; i < count && !function->is_go; i++)
        if (jumps[i].from_inside && jumps[i].to.value - function->address.value < function->size)
            return true;
    return false;
}

static void add_entry(struct image *image, site_vec *sites, const struct image_function *function,
                      struct requests requests)
{
    size_t available = 0;
    elf_addr at = site_address(image, function);
    const uint8_t *code = image_bytes(image, at, &available);
    VEC_PUSH(sites, (struct site){.at = at,
                                  .function = function,
                                  .counts = true,
                                  .details = requests.details,
                                  .hooks = requests.hooks,
                                  .probes = requests.probes,
                                  .first_byte = code ? *code : 0,
                                  .cannot_wait = may_loop_before_a_call(image, function),
                                  .loops = loops_to_first_bytes(image, function)});
}

void sites_find(struct image *image, const struct selection *selection, uint64_t bias, site_vec *sites)
{
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (const struct image_function *function = functions; function != functions + count; function++) {
        if ((size_t)(function - functions + 1) % FUNCTIONS_PER_RELEASE == 0)
            image_release_pages(image);
        if (function->why_untouchable)
            continue;
        struct requests requests = selection_requests(selection, image, function, bias);
        if (!requests.probes && !requests.hooks && !selection_picks(selection, image, function, bias))
            continue;
        requests.details |= selection_details(selection, image, function, bias);
        add_entry(image, sites, function, requests);
    }
    watch_entry(image, sites, "_dl_debug_state", WATCH_LOADER);
    watch_leak_check(image, sites);
    watch_syscalls(image, sites);
}
