#include "cli/subjects.h"

#include "cli/cli.h"
#include "image/loader.h"
#include "tracer/launch.h"
#include "tracer/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

static char *locate_library(const char *name)
{
    AUTO_LOADER struct loader loader = loader_open(getpid());
    AUTO_PATHS path_vec paths = {0};
    loader_add_folders(loader_variable(&loader, "LD_LIBRARY_PATH"), "", name, &paths);
    loader_add_system(&loader, name, &paths);
    VEC_EACH (path, &paths)
        if (access(*path, F_OK) == 0)
            return TAKE(*path);
    return NULL;
}

static char *locate(const char *name)
{
    struct stat status;
    if (strchr(name, '/') || (stat(name, &status) == 0 && !S_ISDIR(status.st_mode)))
        return text_copy(name);
    /* Only the search matters here: a file need not be runnable to be looked at. */
    CLEANUP(launch_free) struct launch launch = {0};
    AUTO_FREE char *copy = text_copy(name);
    error_free(launch_prepare((char *[]){copy, NULL}, &launch));
    if (launch.path)
        return TAKE(launch.path);
    if (access(name, F_OK) == 0)
        return TAKE(copy);
    return strstr(name, ".so") ? locate_library(name) : NULL;
}

static struct error *check_not_script(int fd, const char *path)
{
    char line[128] = {0};
    if (pread(fd, line, sizeof line - 1, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    const char *interpreter = line + 2 + strspn(line + 2, " \t");
    return error_new("%s is a script, which has no machine code; name its interpreter (#!%.*s)", path,
                     (int)strcspn(interpreter, "\r\n"), interpreter);
}

struct error *subjects_add_file(subject_vec *subjects, const char *name)
{
    AUTO_FREE char *path = locate(name);
    if (!path)
        return error_new("there is no file '%s' here or on PATH; give the path of a program or library",
                         name);
    /* A recording knows a module by the name that its links lead to. */
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno("cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is %s; name a program or library", path,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a file");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s", path);
    TRY(check_not_script(fd, path));
    struct subject subject = {0};
    TRY(image_open(fd, real ? real : path, NULL, &subject.image));
    subject.fd = dup(fd);
    VEC_PUSH(subjects, subject);
    return NULL;
}

static struct error *add_mapped(subject_vec *subjects, pid_t tid, const struct mapping *mapping)
{
    VEC_EACH (known, subjects)
        if (file_id_equal(known->file, mapping->file))
            return NULL;
    AUTO_CLOSE int fd = -1;
    TRY(mapping_open(tid, mapping, &fd));
    AUTO_FREE char *root = text_format("/proc/%d/root", tid);
    AUTO_IMAGE struct image *image = NULL;
    TRY(image_open(fd, mapping->path, root, &image));
    uint64_t bias = 0;
    if (image_bias(image, mapping->start, mapping->offset, &bias))
        VEC_PUSH(subjects, (struct subject){TAKE(image), mapping->file, bias, dup(fd)});
    return NULL;
}

static void put_first(subject_vec *subjects, const struct mapping *mapping)
{
    for (size_t i = 0; mapping && i < subjects->count; i++) {
        struct subject subject = subjects->items[i];
        if (file_id_equal(subject.file, mapping->file)) {
            VEC_REMOVE(subjects, i);
            VEC_INSERT(subjects, 0, subject);
        }
    }
}

struct error *subjects_add_process(subject_vec *subjects, pid_t pid)
{
    TRY(refusal_check(&pid, false));
    pid_t tid = proc_live_thread(pid);
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(tid, &mappings));
    VEC_EACH (mapping, &mappings.all) {
        if (!mapping->executable || !mapping->file.inode || mapping->shared)
            continue;
        AUTO_ERROR struct error *error = add_mapped(subjects, tid, mapping);
        if (error && error->code != ENOEXEC && error->code != ESTALE)
            cli_say("not listed: %s", error->message);
    }
    put_first(subjects, mappings_find(&mappings, RUN_ADDR(proc_auxv(tid, AT_PHDR))));
    return subjects->count ? NULL : error_new("process %d has no program or library that can be read", pid);
}

void subjects_free(subject_vec *subjects)
{
    VEC_EACH (subject, subjects) {
        image_close(subject->image);
        cleanup_close(&subject->fd);
    }
    VEC_FREE(subjects);
}
