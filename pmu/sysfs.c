#include "pmu/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <unistd.h>

#define MAX_CPUS 65536

#define FORMAT_PATH(path_format)                             \
    ({                                                       \
        va_list arguments_;                                  \
        va_start(arguments_, path_format);                   \
        char *path_ = text_vformat(path_format, arguments_); \
        va_end(arguments_);                                  \
        path_;                                               \
    })

const char *sysfs_root(void)
{
    const char *root = getenv("TRIPLINE_SYSFS");
    return root && *root ? root : "/sys";
}

char *sysfs_read(const char *path_format, ...)
{
    AUTO_FREE char *path = FORMAT_PATH(path_format);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    ssize_t length = file ? getdelim(&text, &capacity, '\0', file) : -1;
    if (length <= 0)
        return NULL;
    if (text[length - 1] == '\n')
        text[length - 1] = '\0';
    return TAKE(text);
}

bool sysfs_read_number(uint64_t *number, const char *path_format, ...)
{
    AUTO_FREE char *path = FORMAT_PATH(path_format);
    AUTO_FREE char *text = sysfs_read("%s", path);
    if (!text || !isdigit((unsigned char)*text))
        return false;
    *number = strtoull(text, NULL, 10);
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

name_list sysfs_list(const char *path_format, ...)
{
    AUTO_FREE char *path = FORMAT_PATH(path_format);
    name_list names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(&names, text_copy(entry->d_name));
    closedir(folder);
    VEC_SORT(&names, compare_names);
    return names;
}

void names_free(name_list *names)
{
    VEC_EACH (name, names)
        free(*name);
    VEC_FREE(names);
}

char *names_join(const name_list *names, size_t most)
{
    char *list = text_copy("");
    for (size_t i = 0; i < names->count && i <= most; i++) {
        AUTO_FREE char *before = list;
        list = i < most ? text_format("%s%s%s", before, i ? ", " : "", names->items[i])
                        : text_format("%s and %zu more", before, names->count - most);
    }
    return list;
}

cpu_list cpus_parse(const char *text)
{
    cpu_list cpus = {0};
    while (text && isdigit((unsigned char)*text)) {
        char *end = NULL;
        long first = strtol(text, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MAX_CPUS && cpus.count < MAX_CPUS; cpu++)
            VEC_PUSH(&cpus, (int)cpu);
        text = end + (*end == ',');
    }
    return cpus;
}

cpu_list cpus_online(void)
{
    AUTO_FREE char *text = sysfs_read("/sys/devices/system/cpu/online");
    cpu_list cpus = cpus_parse(text);
    for (long cpu = 0, count = cpus.count ? 0 : sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
        VEC_PUSH(&cpus, (int)cpu);
    return cpus;
}
