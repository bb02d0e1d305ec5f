#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *temporary_name(const struct output *output)
{
    AUTO_FREE char *folder = text_copy(output->path);
    return text_format("%s/.tripline-%d.part", dirname(folder), getpid());
}

static int open_beside(struct output *output)
{
    AUTO_FREE char *folder = text_copy(output->path);
    int fd = open(dirname(folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *temporary = temporary_name(output);
    fd = open(temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0)
        output->temporary = TAKE(temporary);
    return fd;
}

static bool is_file(const char *path, const struct stat *status)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

static int open_descriptor(struct output *output, const struct stat *old)
{
    if (strcmp(output->name, "-") == 0 || (old && is_file("/dev/stdout", old)))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (old && !S_ISREG(old->st_mode))
        return open(output->name, O_WRONLY | O_CLOEXEC);
    output->path = old ? realpath(output->name, NULL) : text_copy(output->name);
    if (!output->path || (old && access(output->path, W_OK) != 0))
        return -1;
    int fd = open_beside(output);
    if (fd >= 0 && old)
        (void)fchmod(fd, old->st_mode & 0777);
    return fd;
}

struct error *output_open(const char *name, const char *source, struct output *output)
{
    *output = (struct output){.name = text_copy(name)};
    if (!*name)
        return error_new("the name of the output file is empty");
    struct stat old;
    bool exists = stat(name, &old) == 0;
    if (exists && is_file(source, &old))
        return error_new("%s holds the sessions; write to another file", name);
    int fd = open_descriptor(output, exists ? &old : NULL);
    output->file = fd < 0 ? NULL : fdopen(fd, "w");
    return output->file ? NULL : error_errno("cannot write %s", name);
}

static bool put_in_place(struct output *output)
{
    if (!output->temporary) {
        AUTO_FREE char *temporary = temporary_name(output);
        AUTO_FREE char *nameless = text_format("/proc/self/fd/%d", fileno(output->file));
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) != 0)
            return false;
        output->temporary = TAKE(temporary);
    }
    if (rename(output->temporary, output->path) != 0)
        return false;
    free(TAKE(output->temporary));
    return true;
}

struct error *output_finish(struct output *output)
{
    bool is_written = fflush(output->file) == 0 && !ferror(output->file);
    if (is_written && (!output->path || (fdatasync(fileno(output->file)) == 0 && put_in_place(output))))
        return NULL;
    return errno == EPIPE ? NULL : error_errno("cannot write %s", output->name);
}

void output_cleanup(struct output *output)
{
    cleanup_fclose(&output->file);
    if (output->temporary)
        (void)unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    free(output->name);
    *output = (struct output){0};
}
