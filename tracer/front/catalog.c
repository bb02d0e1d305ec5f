/* Device and inode do not name a file's contents: a build writes one program after another to the same inode.
 * And we hear of a mapping up to a commit later, when the file may have changed again or be gone. So a file
 * that we know is checked against its stamp each time that it is mapped, and one that has changed since it
 * was mapped is not read at all: no names are better than wrong ones. What the controller announces is always
 * right, because it holds the file open and says in which process it is. */
#include "tracer/front/catalog.h"

#include "base/filemap.h"
#include "tracer/naming/filetime.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

struct known_file {
    struct module *module;
    uint64_t stamp;
    uint64_t generation; /* 0: not known */
    bool is_from_controller;
};

void catalog_free(struct catalog *catalog)
{
    VEC_EACH (module, &catalog->modules)
        module_free(*module);
    MAP_EACH (entry, &catalog->files)
        free(entry->value.pointer);
    MAP_EACH (entry, &catalog->unread)
        free(entry->value.pointer);
    map_free(&catalog->unread);
    VEC_FREE(&catalog->modules);
    map_free(&catalog->by_serial);
    map_free(&catalog->by_name);
    map_free(&catalog->files);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}

static struct module *catalog_add(struct catalog *catalog, const char *path, struct image *image)
{
    struct module *module = module_new(catalog->ledger, path, image);
    VEC_PUSH(&catalog->modules, module);
    return module;
}

struct module *catalog_named(struct catalog *catalog, const char *name)
{
    union map_value *slot = map_put(&catalog->by_name, hash_text(0, name));
    if (!slot->pointer)
        slot->pointer = catalog_add(catalog, name, NULL);
    return slot->pointer;
}

static struct module *catalog_unreadable(struct catalog *catalog, const char *path, const char *problem)
{
    struct module *module = catalog_named(catalog, path);
    if (!module->problem)
        module->problem = text_copy(problem);
    return module;
}

/* If so, its IFUNCs pick the functions that ours do. */
static bool has_our_tunables(pid_t tid)
{
    static const char name[] = "GLIBC_TUNABLES=";
    size_t size = 0;
    AUTO_FREE char *environment = proc_read(tid, "environ", &size);
    const char *theirs = environment ? memmem(environment, size, name, sizeof name - 1) : NULL;
    const char *ours = getenv("GLIBC_TUNABLES");
    return strcmp(theirs ? theirs + sizeof name - 1 : "", ours ? ours : "") == 0;
}

static struct module *catalog_read(struct catalog *catalog, int fd, const char *path, pid_t tid)
{
    AUTO_FREE char *root = text_format("/proc/%d/root", tid);
    AUTO_IMAGE struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open(fd, path, root, &image);
    if (error)
        return catalog_unreadable(catalog, path, error->message);
    if (has_our_tunables(tid))
        image_resolve_ifuncs(image);
    if (!image_build_id(image))
        return catalog_add(catalog, path, TAKE(image));
    union map_value *slot = map_put(&catalog->by_name, hash_text(hash_text(0, path), image_build_id(image)));
    if (!slot->pointer)
        slot->pointer = catalog_add(catalog, path, TAKE(image));
    return slot->pointer;
}

static struct known_file *catalog_file(struct catalog *catalog, struct file_id file)
{
    union map_value *slot = map_put(&catalog->files, hash_bytes(0, &file, sizeof file));
    if (!slot->pointer)
        slot->pointer = NEW(struct known_file);
    return slot->pointer;
}

static struct module *catalog_read_if_new(struct catalog *catalog, struct known_file *known, int fd,
                                          const struct stat *status, const char *path, pid_t tid)
{
    uint64_t stamp = file_version(status);
    if (!known->module || known->stamp != stamp)
        *known = (struct known_file){.module = catalog_read(catalog, fd, path, tid), .stamp = stamp};
    return known->module;
}

void catalog_read_ahead(void *catalog, const struct mapping *own)
{
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = mapping_open(getpid(), own, &fd);
    struct stat status;
    if (!error && fstat(fd, &status) == 0)
        module_read_ahead(
            catalog_read_if_new(catalog, catalog_file(catalog, own->file), fd, &status, own->path, getpid()));
}

static struct error *open_binary(const struct message_binary *binary, pid_t controller, int *fd)
{
    AUTO_FREE char *name = text_format("fd/%d", binary->fd);
    if (controller && binary->fd >= 0 && (*fd = proc_open(controller, name, O_RDONLY | O_NONBLOCK)) >= 0)
        return NULL;
    return mapping_open(binary->pid, &(struct mapping){.file = binary->file, .path = binary->path}, fd);
}

/* A short-lived program may have ended, and another been copied over it, since the controller read it. */
static struct error *read_announced(struct catalog *catalog, struct known_file *known, int fd,
                                    const struct message_binary *binary)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_new("it cannot be read");
    if (known->module && known->stamp == binary->version)
        return NULL;
    catalog_read_if_new(catalog, known, fd, &status, binary->path, binary->pid);
    if (!binary->version || fstat(fd, &status) != 0 || file_version(&status) == binary->version)
        return NULL;
    known->module = NULL;
    return error_new("it was written over in place before it could be read");
}

void catalog_add_binary(struct catalog *catalog, const struct message_binary *binary, pid_t controller)
{
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = open_binary(binary, controller, &fd);
    struct known_file *known = catalog_file(catalog, binary->file);
    /* The controller tells of a file again only when it is another one, whatever its stamp says. */
    if (known->module && known->is_from_controller)
        known->module = NULL;
    if (!error)
        error = read_announced(catalog, known, fd, binary);
    if (error && (!known->module || strcmp(known->module->path, binary->path) != 0))
        known->module = catalog_unreadable(catalog, binary->path, error->message);
    known->is_from_controller = true;
    module_read_ahead(known->module);
    map_put(&catalog->by_serial, binary->serial)->pointer = known->module;
}

struct module *catalog_binary(struct catalog *catalog, uint32_t serial)
{
    struct module *module = map_pointer(&catalog->by_serial, serial);
    return module ? module : catalog_named(catalog, MODULE_UNKNOWN);
}

/* Every 64-bit process has the same one, so ours will do. */
static struct image *open_own_vdso(void)
{
    AUTO_MAPPINGS struct mappings own = {0};
    error_free(mappings_read(getpid(), &own));
    const struct mapping *vdso = mappings_find(&own, RUN_ADDR(getauxval(AT_SYSINFO_EHDR)));
    struct image *image = NULL;
    if (vdso)
        error_free(image_open_memory((const void *)vdso->start.value, vdso->end.value - vdso->start.value,
                                     "[vdso]", &image));
    return image;
}

static struct module *catalog_vdso(struct catalog *catalog)
{
    struct module *module = catalog_named(catalog, "[vdso]");
    if (!module->image)
        module->image = open_own_vdso();
    module_set_uncounted(module, "the vdso is the kernel's code, and is not patched");
    return module;
}

static bool changed_since(const struct stat *status, uint64_t time_ns)
{
    /* A modification time can be anything, and a change time moves for lesser reasons. */
    int64_t modified = filetime_ns(status->st_mtim), changed = filetime_ns(status->st_ctim);
    return modified > (int64_t)time_ns && changed > (int64_t)time_ns && modified <= (int64_t)clock_now_ns();
}

static struct module *catalog_mapped_file(struct catalog *catalog, pid_t tid, const struct mapping *mapping,
                                          uint64_t generation, uint64_t time_ns)
{
    struct known_file *known = catalog_file(catalog, mapping->file);
    if (generation && known->generation && generation != known->generation && !known->is_from_controller)
        known->module = NULL;
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = mapping_open(tid, mapping, &fd);
    struct stat status;
    bool is_there = !error && fstat(fd, &status) == 0;
    if (is_there && !changed_since(&status, time_ns)) {
        catalog_read_if_new(catalog, known, fd, &status, mapping->path, tid);
        known->generation = generation;
        return known->module;
    }
    if (known->module && (known->is_from_controller || !is_there) &&
        strcmp(known->module->path, mapping->path) == 0)
        return known->module;
    return catalog_unreadable(catalog, mapping->path,
                              "the file was changed or removed before it could be read");
}

/* Memory that has an inode for the kernel's own reasons. A memfd may also hold a real program. */
static bool is_memory_file(const char *path)
{
    static const char *const prefixes[] = {"/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

struct module *catalog_mapped(struct catalog *catalog, pid_t tid, const struct record_mapping *mapping,
                              uint64_t time_ns)
{
    if (strcmp(mapping->path, "[vdso]") == 0)
        return mapping->start.value > UINT32_MAX ? catalog_vdso(catalog) : catalog_named(catalog, "[vdso32]");
    if (strcmp(mapping->path, "[vsyscall]") == 0)
        return catalog_named(catalog, mapping->path);
    if (!mapping->file.inode)
        return NULL;
    AUTO_FREE char *path = text_copy(mapping->path);
    struct mapping file = {.start = mapping->start, .end = mapping->end, .file = mapping->file, .path = path};
    file.deleted = mapping_strip_deleted(path);
    struct module *module = catalog_mapped_file(catalog, tid, &file, mapping->generation, time_ns);
    return module->image || !is_memory_file(path) ? module : NULL;
}

const struct unread_file *catalog_put_off(struct catalog *catalog, const struct record_mapping *mapping)
{
    uint64_t key =
        hash_text(hash_bytes(mapping->generation, &mapping->file, sizeof mapping->file), mapping->path);
    union map_value *slot = map_put(&catalog->unread, key);
    if (slot->pointer)
        return slot->pointer;
    size_t size = strlen(mapping->path) + 1;
    struct unread_file *unread = slot->pointer = alloc_zeroed(1, sizeof *unread + size);
    unread->file = mapping->file;
    unread->generation = mapping->generation;
    memcpy(unread->path, mapping->path, size);
    return unread;
}
