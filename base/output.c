#include "base/output.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40
#define SQLITE_MAGIC "SQLite format 3"

/* The pid alone could be another machine's too, or that of a tripline that was killed. */
static char *temporary_name(const struct output *output)
{
    AUTO_FREE char *folder = text_copy(output->path);
    return text_format("%s/.tripline-%d-%" PRIx64 ".part", dirname(folder), getpid(), clock_now_ns());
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

/* Unlike realpath(), this also follows a link to a file that is not there yet. */
static char *follow_links(const char *name)
{
    char *path = text_copy(name), target[PATH_MAX];
    for (int i = 0; i < MOST_LINKS; i++) {
        int size = (int)readlink(path, target, sizeof target);
        if (size <= 0)
            break;
        AUTO_FREE char *link = path;
        path = *target == '/' ? text_format("%.*s", size, target)
                              : text_format("%s/%.*s", dirname(link), size, target);
    }
    return path;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A database's latest sessions may be in the files that SQLite keeps beside it. */
static bool is_part_of(const char *source, const struct stat *status)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};
    AUTO_FREE char *database = follow_links(source);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = text_format("%s%s", database, suffixes[i]);
        struct stat part;
        if (stat(path, &part) == 0 && is_same(&part, status))
            return true;
    }
    return false;
}

static bool is_database(const char *path)
{
    char start[sizeof SQLITE_MAGIC];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
           memcmp(start, SQLITE_MAGIC, sizeof start) == 0;
}

/* Standard output or error, if that is the file; else -1. Replacing it would lose what the shell appends. */
static int standard_stream_of(const struct stat *status)
{
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && is_same(&stream, status))
            return fd;
    return -1;
}

/* `old` is what is there now, or NULL. */
static int open_descriptor(struct output *output, const struct stat *old)
{
    int stream = old ? standard_stream_of(old) : -1;
    if (stream >= 0)
        return fcntl(stream, F_DUPFD_CLOEXEC, 3);
    if (old && (!S_ISREG(old->st_mode) || old->st_nlink == 0))
        return open(output->name, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC);
    output->path = follow_links(output->name);
    if (old && access(output->path, W_OK) != 0)
        return -1;
    int fd = open_beside(output);
    if (fd >= 0 && old) {
        (void)!fchown(fd, old->st_uid, old->st_gid);
        (void)fchmod(fd, old->st_mode & 0777);
    }
    return fd;
}

struct error *output_open(const char *name, const char *source, struct output *output)
{
    if (!*name)
        return error_new("the name of the output file is empty");
    bool is_standard = strcmp(name, "-") == 0;
    *output = (struct output){.name = text_copy(is_standard ? "standard output" : name)};
    struct stat old;
    bool exists = (is_standard ? fstat(STDOUT_FILENO, &old) : stat(name, &old)) == 0;
    if (!exists && errno != ENOENT)
        return error_errno("cannot write %s", output->name);
    if (exists && is_part_of(source, &old))
        return error_new("%s holds the sessions; write to another file", output->name);
    if (exists && !is_standard && S_ISREG(old.st_mode) && is_database(name))
        return error_new("%s is a database, and may hold sessions; write to another file, or remove it first",
                         name);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file sizes is an error like any other */
    int fd = open_descriptor(output, exists ? &old : NULL);
    output->file = fd < 0 ? NULL : fdopen(fd, "w");
    return output->file ? NULL : error_errno("cannot write %s", output->name);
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
    return !output->path && errno == EPIPE ? NULL : error_errno("cannot write %s", output->name);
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
