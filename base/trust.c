/* Another user's rights are worked out from the modes of the files. Taking on their identity would be exact
 * for access lists too, but it changes the whole process: it is no longer dumpable, for one. */
#include "base/trust.h"

#include "base/filemap.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_LINKS 40
#define MOST_GROUPS 1024
#define ACCOUNT_BYTES 4096

/* A user who has chosen some of the way. */
struct guide {
    uid_t user;
    bool is_shut_out; /* of a folder that the way has passed since */
};

struct walk {
    bool is_for_writing;
    int root, folder;
    int found; /* the last name's file, or -1 */
    struct stat root_status, folder_status, status;
    char *text, *rest; /* of the path; `rest` is NULL at the last name */
    const char *name;
    unsigned links;
    bool is_descriptor;
    VEC(struct guide) guides;
};

static void walk_end(struct walk *walk)
{
    cleanup_close(&walk->root);
    cleanup_close(&walk->folder);
    cleanup_close(&walk->found);
    free(walk->text);
    VEC_FREE(&walk->guides);
}

uid_t trust_author_of(const struct stat *status)
{
    return status->st_mode & S_IWOTH ? AUTHOR_ANYONE : status->st_uid;
}

static bool is_in_group(uid_t user, gid_t group)
{
    struct passwd entry, *account = NULL;
    char texts[ACCOUNT_BYTES];
    gid_t groups[MOST_GROUPS];
    int count = MOST_GROUPS;
    if (getpwuid_r(user, &entry, texts, sizeof texts, &account) != 0 || !account ||
        getgrouplist(account->pw_name, account->pw_gid, groups, &count) < 0)
        return false;
    while (count > 0 && groups[count - 1] != group)
        count--;
    return count > 0;
}

/* `right` is S_IROTH, S_IWOTH or S_IXOTH. An owner can take any. */
static bool may(uid_t user, const struct stat *status, mode_t right)
{
    bool for_others = status->st_mode & right, for_group = status->st_mode & right << 3;
    if (status->st_uid == user)
        return true;
    return for_group != for_others && is_in_group(user, status->st_gid) ? for_group : for_others;
}

static bool is_stranger(uid_t user)
{
    return user != 0 && user != geteuid();
}

static void add_guide(struct walk *walk, uid_t user)
{
    if (is_stranger(user))
        VEC_PUSH(&walk->guides, (struct guide){.user = user});
}

static bool is_left_in_shared_folder(const struct walk *walk)
{
    const mode_t shared = S_IWOTH | S_ISVTX;
    return (walk->folder_status.st_mode & shared) == shared && is_stranger(walk->status.st_uid) &&
           walk->status.st_uid != walk->folder_status.st_uid;
}

/* These steps are false with errno. This one takes `fd` over. */
static bool enter(struct walk *walk, int fd)
{
    cleanup_close(&walk->folder);
    walk->folder = fd;
    return fd >= 0 && fstat(fd, &walk->folder_status) == 0;
}

static int open_folder(int from, const char *name, int flags)
{
    return openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
}

/* Puts a path in front of what is left to walk. */
static bool turn_to(struct walk *walk, const char *path)
{
    char *before = walk->text;
    walk->rest = walk->text = walk->rest ? text_format("%s/%s", path, walk->rest) : text_copy(path);
    free(before);
    return *path != '/' || enter(walk, open_folder(walk->root, ".", 0));
}

/* Only the kernel knows where a link of /proc leads, but it skips the folders on the way. */
static bool is_for_the_kernel(const struct walk *walk)
{
    struct statfs system;
    return !walk->guides.count && fstatfs(walk->found, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool jump(struct walk *walk)
{
    if (walk->rest)
        return enter(walk, open_folder(walk->folder, walk->name, 0));
    close(walk->found);
    walk->found = openat(walk->folder, walk->name, O_PATH | O_CLOEXEC);
    walk->is_descriptor = true;
    return walk->found >= 0 && fstat(walk->found, &walk->status) == 0;
}

static bool follow(struct walk *walk)
{
    if (++walk->links > MOST_LINKS) {
        errno = ELOOP;
        return false;
    }
    if (is_for_the_kernel(walk))
        return jump(walk);
    if (geteuid() == 0 || (walk->is_for_writing && is_left_in_shared_folder(walk)))
        add_guide(walk, walk->status.st_uid);
    char target[PATH_MAX] = {0};
    return readlinkat(walk->found, "", target, sizeof target - 1) > 0 && turn_to(walk, target);
}

static void take_name(struct walk *walk)
{
    walk->name = strsep(&walk->rest, "/");
    bool is_at_root = walk->folder_status.st_dev == walk->root_status.st_dev &&
                      walk->folder_status.st_ino == walk->root_status.st_ino;
    if (!*walk->name || (is_at_root && strcmp(walk->name, "..") == 0))
        walk->name = ".";
    VEC_EACH (guide, &walk->guides)
        guide->is_shut_out |= !may(guide->user, &walk->folder_status, S_IXOTH);
}

static bool step(struct walk *walk)
{
    take_name(walk);
    cleanup_close(&walk->found);
    walk->found = -1;
    /* Asking for a folder is what mounts an automatic one. */
    int folder = walk->rest ? open_folder(walk->folder, walk->name, O_NOFOLLOW) : -1;
    if (folder >= 0)
        return enter(walk, folder);
    walk->found = openat(walk->folder, walk->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (walk->found < 0)
        return walk->is_for_writing && !walk->rest && errno == ENOENT;
    if (fstat(walk->found, &walk->status) != 0)
        return false;
    errno = ENOTDIR;
    return S_ISLNK(walk->status.st_mode) ? follow(walk) : !walk->rest;
}

static struct error *walk_to(struct walk *walk, const char *root, const char *path)
{
    /* The folders above the current one may shut a guide out too. */
    AUTO_FREE char *current = *path != '/' && walk->guides.count ? getcwd(NULL, 0) : NULL;
    walk->folder = walk->found = -1;
    walk->root = open_folder(AT_FDCWD, root ? root : "/", 0);
    bool goes_on = walk->root >= 0 && fstat(walk->root, &walk->root_status) == 0 &&
                   (*path == '/' || enter(walk, open_folder(AT_FDCWD, ".", 0))) && turn_to(walk, path) &&
                   (!current || turn_to(walk, current));
    while (goes_on && walk->rest)
        goes_on = step(walk);
    return goes_on ? NULL : error_coded(errno, "%s", strerror(errno));
}

static char *name_of(uid_t user)
{
    struct passwd entry, *account = NULL;
    char texts[ACCOUNT_BYTES];
    if (user == AUTHOR_ANYONE)
        return text_copy("any user");
    return getpwuid_r(user, &entry, texts, sizeof texts, &account) == 0 && account
               ? text_format("the user %s", account->pw_name)
               : text_format("the user %u", user);
}

/* NULL if every guide has that right to the file. */
static char *find_misleader(const struct walk *walk, const struct stat *status, mode_t right)
{
    VEC_EACH (guide, &walk->guides)
        if (status->st_uid != guide->user && (guide->is_shut_out || !may(guide->user, status, right)))
            return name_of(guide->user);
    return NULL;
}

struct error *trust_open(const char *root, const char *path, uid_t author, int *fd)
{
    CLEANUP(walk_end) struct walk walk = {0};
    if (geteuid() == 0)
        add_guide(&walk, author);
    TRY(walk_to(&walk, root, path));
    if (geteuid() == 0 && S_ISREG(walk.status.st_mode) && walk.status.st_nlink > 1) /* a hard link */
        add_guide(&walk, trust_author_of(&walk.folder_status));
    AUTO_FREE char *misleader = find_misleader(&walk, &walk.status, S_IROTH);
    if (misleader)
        return error_coded(EACCES, "%s could have chosen it, without the right to read it", misleader);
    return file_reopen_regular(walk.found, fd);
}

struct error *trust_find_place(const char *path, struct place *place)
{
    CLEANUP(walk_end) struct walk walk = {.is_for_writing = true};
    TRY(walk_to(&walk, NULL, path));
    bool exists = walk.found >= 0;
    AUTO_FREE char *misleader = find_misleader(&walk, &walk.folder_status, S_IWOTH);
    /* In /tmp anyone may write, but not over the files of others. */
    if (!misleader && exists && (walk.folder_status.st_mode & S_ISVTX))
        misleader = find_misleader(&walk, &walk.status, S_IWOTH);
    if (misleader)
        return error_coded(EACCES, "a link of %s leads to a place where that user may not write", misleader);
    AUTO_FREE char *owner = exists && is_left_in_shared_folder(&walk) ? name_of(walk.status.st_uid) : NULL;
    if (owner)
        return error_coded(EACCES, "it is in a shared folder, and belongs to %s", owner);
    *place = (struct place){walk.folder, text_copy(walk.name), exists, walk.is_descriptor, walk.status};
    walk.folder = -1;
    return NULL;
}

void place_close(struct place *place)
{
    if (place->name)
        close(place->folder);
    free(TAKE(place->name));
}
