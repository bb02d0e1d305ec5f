#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int proc_open(pid_t tid, const char *name, int flags)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", tid, name);
    return open(path, flags | O_CLOEXEC);
}

char *proc_read(pid_t tid, const char *name, size_t *size)
{
    AUTO_CLOSE int fd = proc_open(tid, name, O_RDONLY);
    if (fd < 0)
        return NULL;
    AUTO_VEC VEC(char) text = {0};
    for (;;) {
        VEC_RESERVE(&text, text.count + PAGE_BYTES + 1);
        ssize_t got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return NULL;
        text.count += got > 0 ? (size_t)got : 0;
    }
    text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return TAKE(text.items);
}

uint64_t proc_status_number(const char *status, const char *field, int base, uint64_t otherwise)
{
    AUTO_FREE char *label = text_format("\n%s:", field);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : otherwise;
}

const char *proc_stat_field(const char *stat, unsigned number)
{
    /* The name in field 2 may hold spaces and parentheses. */
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (unsigned field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : NULL;
}

char proc_state(pid_t tid)
{
    AUTO_FREE char *name = text_format("task/%d/stat", tid);
    AUTO_FREE char *stat = proc_read(tid, name, NULL);
    const char *state = proc_stat_field(stat, 3);
    if (!state)
        return 0;
    return *state;
}

uint64_t proc_auxv(pid_t tid, uint64_t type)
{
    size_t size = 0;
    AUTO_FREE char *bytes = proc_read(tid, "auxv", &size);
    uint64_t pair[2];
    for (size_t at = 0; bytes && at + sizeof pair <= size; at += sizeof pair) {
        memcpy(pair, bytes + at, sizeof pair);
        if (pair[0] == type)
            return pair[1];
    }
    return 0;
}

char *proc_thread_name(pid_t tid)
{
    size_t size = 0;
    char *name = proc_read(tid, "comm", &size);
    if (!name)
        return text_copy("");
    if (size && name[size - 1] == '\n')
        name[size - 1] = '\0';
    return name;
}

char *proc_command(pid_t tid)
{
    size_t size = 0;
    AUTO_FREE char *line = proc_read(tid, "cmdline", &size);
    /* Servers that rewrite their title leave a tail of NULs. */
    while (line && size && !line[size - 1])
        size--;
    if (line && strlen(line) == size)
        return TAKE(line);
    AUTO_VEC VEC(char *) arguments = {0};
    for (size_t at = 0; line && at < size; at += strlen(line + at) + 1)
        VEC_PUSH(&arguments, line + at);
    VEC_PUSH(&arguments, NULL);
    return command_quote(arguments.items);
}

struct error *proc_threads(pid_t pid, pid_vec *tids)
{
    AUTO_FREE char *path = text_format("/proc/%d/task", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return error_errno("cannot list the threads of process %d", pid);
    tids->count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(tids, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(directory);
    return NULL;
}

pid_t proc_live_thread(pid_t pid)
{
    AUTO_VEC pid_vec tids = {0};
    error_free(proc_threads(pid, &tids));
    VEC_EACH (tid, &tids) {
        char state = proc_state(*tid);
        if (state && state != 'Z' && state != 'X')
            return *tid;
    }
    /* A thread that has execed meanwhile has taken the dead main thread's id. */
    char state = proc_state(pid);
    return state && state != 'Z' && state != 'X' ? pid : 0;
}

static bool needs_quotes(const char *argument)
{
    return !*argument || strpbrk(argument, " \t\n'\"\\$`&|;<>()*?[]{}#~!");
}

char *command_quote(char *const *arguments)
{
    VEC(char) line = {0};
    for (char *const *argument = arguments; *argument; argument++) {
        bool quoted = needs_quotes(*argument);
        if (argument != arguments)
            VEC_PUSH(&line, ' ');
        if (quoted)
            VEC_PUSH(&line, '\'');
        for (const char *c = *argument; *c; c++) {
            for (const char *escape = *c == '\'' ? "'\\'" : ""; *escape; escape++)
                VEC_PUSH(&line, *escape);
            VEC_PUSH(&line, *c);
        }
        if (quoted)
            VEC_PUSH(&line, '\'');
    }
    VEC_PUSH(&line, '\0');
    return line.items;
}
