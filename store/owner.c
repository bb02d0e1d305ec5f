#include "store/owner.h"

#include "base/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The number in one of sudo's variables; 0, which is root's, without sudo. */
static unsigned sudo_id(const char *variable)
{
    const char *text = geteuid() == 0 ? getenv(variable) : NULL;
    char *end = NULL;
    unsigned long id = text ? strtoul(text, &end, 10) : 0;
    return id && !*end && id < UINT_MAX ? (unsigned)id : 0;
}

static bool is_trusted(uid_t user)
{
    return user == 0 || user == geteuid() || user == sudo_id("SUDO_UID");
}

/* If it cannot be examined, all may write it. */
static struct stat folder_of(const char *path)
{
    AUTO_FREE char *copy = text_copy(path);
    struct stat folder;
    return stat(dirname(copy), &folder) == 0 ? folder : (struct stat){.st_mode = S_IWOTH};
}

static bool is_strangers(const char *path, const struct stat *status)
{
    if (is_trusted(status->st_uid))
        return false;
    struct stat folder = folder_of(path);
    return geteuid() == 0 || (folder.st_mode & S_IWOTH && folder.st_uid != status->st_uid);
}

struct error *owner_find_place(const char *name, char **path)
{
    if (!*name)
        return error_coded(ENOENT, "%s", strerror(ENOENT));
    struct stat link;
    if (lstat(name, &link) == 0 && S_ISLNK(link.st_mode) && is_strangers(name, &link))
        return error_coded(EACCES, "it is a link that another user (uid %u) made", link.st_uid);
    AUTO_PLACE struct place place = {0};
    TRY(trust_find_place(name, &place));
    AUTO_FREE char *handle =
        text_format("/proc/self/fd/%d/%s", place.folder, place.is_descriptor ? place.name : "");
    AUTO_FREE char *real = realpath(handle, NULL);
    if (!real)
        return error_coded(errno, "%s", strerror(errno));
    *path = place.is_descriptor ? TAKE(real) : text_format("%s/%s", real[1] ? real : "", place.name);
    return NULL;
}

bool owner_create(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    /* Either fails only on a file system without modes or owners. */
    (void)fchmod(fd, 0600); /* the umask may have taken the owner's rights too */
    uid_t user = sudo_id("SUDO_UID");
    if (user && folder_of(path).st_uid == user)
        (void)!fchown(fd, user, sudo_id("SUDO_GID"));
    return true;
}

struct error *owner_check(const char *name, const char *path, const struct stat *status)
{
    if (is_strangers(path, status))
        return error_new(
            "will not write %s: it belongs to another user (uid %u), who could have planted it to "
            "read or change what is recorded; use another file",
            name, status->st_uid);
    struct stat folder = folder_of(path);
    if (geteuid() == 0 && status->st_nlink > 1 &&
        (!is_trusted(folder.st_uid) || folder.st_mode & (S_IWGRP | S_IWOTH)))
        return error_new("will not write %s: it is a hard link, in a folder where another user could have "
                         "planted it; use another file",
                         name);
    return NULL;
}

static bool is_of_a_writer(const struct stat *side, const struct stat *database)
{
    return is_trusted(side->st_uid) || side->st_uid == database->st_uid || database->st_mode & S_IWOTH ||
           (database->st_mode & S_IWGRP && side->st_gid == database->st_gid);
}

struct error *owner_check_side_file(const char *database, const char *side)
{
    struct stat of_side, of_database = {0};
    if (lstat(side, &of_side) != 0)
        return NULL;
    if (!S_ISREG(of_side.st_mode) || of_side.st_nlink > 1)
        return error_new("%s is a link or a special file, where SQLite would keep its own; remove it", side);
    (void)stat(database, &of_database);
    if (!is_of_a_writer(&of_side, &of_database))
        return error_new(
            "%s belongs to another user (uid %u), who could read or change the sessions through it; "
            "remove it, or use another folder",
            side, of_side.st_uid);
    return NULL;
}
