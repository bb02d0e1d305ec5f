#include "image/names/link.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* An ordinary user's PATH lacks the folders of daemons. */
#define USUAL_FOLDERS "/usr/local/sbin:/usr/sbin:/sbin:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib64"

char *link_follow(const char *name)
{
    if (strpbrk(name, "*?[\\"))
        return NULL;
    if (strchr(name, '/'))
        return realpath(name, NULL);
    const char *programs = getenv("PATH");
    AUTO_FREE char *folders = text_format("%s:" USUAL_FOLDERS, programs ? programs : "/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = text_format("%s/%s", *folder ? folder : ".", name);
        struct stat status;
        if (lstat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            return S_ISLNK(status.st_mode) ? realpath(path, NULL) : NULL;
    }
    return NULL;
}
