#include "cli/subjects.h"

#include "cli/cli.h"
#include "tracer/launch.h"
#include "tracer/refusal.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where the dynamic loader would look by default: LD_LIBRARY_PATH, then the system's folders. */
static char *locate_library(const char *name)
{
    void *self = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size;
    if (!self || dlinfo(self, RTLD_DI_SERINFOSIZE, &size) != 0)
        return NULL;
    AUTO_FREE Dl_serinfo *search = alloc_zeroed(1, size.dls_size);
    search->dls_size = size.dls_size;
    search->dls_cnt = size.dls_cnt;
    if (dlinfo(self, RTLD_DI_SERINFO, search) != 0)
        return NULL;
    const Dl_serpath *folders = search->dls_serpath;
    for (unsigned i = 0; i < search->dls_cnt; i++) {
        AUTO_FREE char *path = text_format("%s/%s", folders[i].dls_name, name);
        if (access(path, F_OK) == 0)
            return TAKE(path);
    }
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
        VEC_PUSH(subjects, (struct subject){TAKE(image), mapping->file, bias});
    return NULL;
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
    return subjects->count ? NULL : error_new("process %d has no program or library that can be read", pid);
}

void subjects_free(subject_vec *subjects)
{
    VEC_EACH (subject, subjects)
        image_close(subject->image);
    VEC_FREE(subjects);
}
