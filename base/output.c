#include "base/output.h"

#include "base/clock.h"
#include "base/filemap.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SQLITE_MAGIC "SQLite format 3"

/* The pid alone could be another machine's too, or that of a tripline that was killed. */
static char *temporary_name(void)
{
    return text_format(".tripline-%d-%" PRIx64 ".part", getpid(), clock_now_ns());
}

static int open_beside(struct output *output)
{
    int fd = openat(output->place.folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *temporary = temporary_name();
    fd = openat(output->place.folder, temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (fd >= 0)
        output->temporary = TAKE(temporary);
    return fd;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A database's latest sessions may be in the files that SQLite keeps beside it. */
static bool is_part_of(const char *source, const struct stat *status)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};
    AUTO_FREE char *database = realpath(source, NULL);
    for (size_t i = 0; database && i < COUNT_OF(suffixes); i++) {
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
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error = file_open_regular(path, &fd);
    return !error && read(fd, start, sizeof start) == sizeof start &&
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

static int open_in_place(struct output *output)
{
    AUTO_PLACE struct place place = output->place;
    output->place = (struct place){0};
    int stream = standard_stream_of(&place.status);
    if (stream >= 0)
        return fcntl(stream, F_DUPFD_CLOEXEC, 3);
    int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC | (place.is_descriptor ? O_TRUNC : O_NOFOLLOW);
    return openat(place.folder, place.name, flags);
}

static int open_descriptor(struct output *output)
{
    const struct place *place = &output->place;
    const struct stat *old = place->exists ? &place->status : NULL;
    if (old && (place->is_descriptor || !S_ISREG(old->st_mode) || standard_stream_of(old) >= 0))
        return open_in_place(output);
    if (old && faccessat(place->folder, place->name, W_OK, 0) != 0)
        return -1;
    int fd = open_beside(output);
    if (fd >= 0 && old) {
        (void)!fchown(fd, old->st_uid, old->st_gid);
        (void)fchmod(fd, old->st_mode & 0777);
    }
    return fd;
}

static struct error *find_place(struct output *output, bool is_standard)
{
    if (!is_standard)
        return error_wrap(trust_find_place(output->name, &output->place), "cannot write %s", output->name);
    output->place.exists = fstat(STDOUT_FILENO, &output->place.status) == 0;
    return output->place.exists ? NULL : error_errno("cannot write %s", output->name);
}

struct error *output_open(const char *name, const char *source, struct output *output)
{
    if (!*name)
        return error_new("the name of the output file is empty");
    bool is_standard = strcmp(name, "-") == 0;
    *output = (struct output){.name = text_copy(is_standard ? "standard output" : name)};
    TRY(find_place(output, is_standard));
    if (output->place.exists && is_part_of(source, &output->place.status))
        return error_new("%s holds the sessions; write to another file", output->name);
    if (!is_standard && is_database(name))
        return error_new("%s is a database, and may hold sessions; write to another file, or remove it first",
                         name);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file sizes is an error like any other */
    int fd = open_descriptor(output);
    output->file = fd < 0 ? NULL : fdopen(fd, "w");
    return output->file ? NULL : error_errno("cannot write %s", output->name);
}

static bool put_in_place(struct output *output)
{
    int folder = output->place.folder;
    if (!output->temporary) {
        AUTO_FREE char *temporary = temporary_name();
        AUTO_FREE char *nameless = text_format("/proc/self/fd/%d", fileno(output->file));
        if (linkat(AT_FDCWD, nameless, folder, temporary, AT_SYMLINK_FOLLOW) != 0)
            return false;
        output->temporary = TAKE(temporary);
    }
    if (renameat(folder, output->temporary, folder, output->place.name) != 0)
        return false;
    free(TAKE(output->temporary));
    return true;
}

struct error *output_finish(struct output *output)
{
    bool is_written = fflush(output->file) == 0 && !ferror(output->file);
    bool is_in_place = !output->place.name;
    if (is_written && (is_in_place || (fdatasync(fileno(output->file)) == 0 && put_in_place(output))))
        return NULL;
    return is_in_place && errno == EPIPE ? NULL : error_errno("cannot write %s", output->name);
}

void output_cleanup(struct output *output)
{
    cleanup_fclose(&output->file);
    if (output->temporary)
        (void)unlinkat(output->place.folder, output->temporary, 0);
    free(output->temporary);
    place_close(&output->place);
    free(output->name);
    *output = (struct output){0};
}
