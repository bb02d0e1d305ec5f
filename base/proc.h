/* What /proc says about a process. Any thread's id serves as `tid`, which matters once the main thread has
 * exited. */
#pragma once

#include "base/address.h"
#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

/* A file as the kernel's mapping records name it. On overlay and btrfs, stat() gives other numbers. */
struct file_id {
    uint64_t device;
    uint64_t inode;
};

struct mapping {
    run_addr start, end;
    file_offset offset;
    struct file_id file; /* inode 0: anonymous */
    bool readable, writable, executable, shared;
    bool deleted;
    const char *path; /* without " (deleted)"; "" or "[name]" where there is no file */
};

struct mappings {
    VEC(struct mapping) all; /* by address */
    char *text;
};

#define AUTO_MAPPINGS CLEANUP(mappings_free)

typedef VEC(pid_t) pid_vec;

/* The inode of /proc/PID/ns/pid outside any container. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

static inline bool file_id_equal(struct file_id a, struct file_id b)
{
    return a.device == b.device && a.inode == b.inode;
}

struct error *mappings_read(pid_t tid, struct mappings *mappings) MUST_CHECK;
/* Takes `text` over. Lines that are not mappings are left out. */
void mappings_parse(char *text, struct mappings *mappings);
const struct mapping *mappings_find(const struct mappings *mappings, run_addr address);
void mappings_free(struct mappings *mappings);
/* Cuts off the " (deleted)" that the kernel puts after a path, and says whether it was there. */
bool mapping_strip_deleted(char *path);

/* Opens the very file that is mapped, even if it is deleted or in another mount namespace. */
struct error *mapping_open(pid_t tid, const struct mapping *mapping, int *fd) MUST_CHECK;

/* The whole of /proc/TID/NAME with a NUL after it, or NULL and errno. `size` may be NULL. */
char *proc_read(pid_t tid, const char *name, size_t *size);
int proc_open(pid_t tid, const char *name, int flags);
/* The number after "FIELD:" in the text of /proc/TID/status, or `otherwise`. */
uint64_t proc_status_number(const char *status, const char *field, int base, uint64_t otherwise);
/* Where field `number` (as in proc(5), 3 or more) starts in the text of /proc/TID/stat, or NULL. */
const char *proc_stat_field(const char *stat, unsigned number);
/* The thread's state letter, or 0 if it is gone. */
char proc_state(pid_t tid);
/* The value of an auxiliary vector entry, or 0. */
uint64_t proc_auxv(pid_t tid, uint64_t type);
/* The thread's name and the process's command line, quoted as for a shell; "" if it is gone. */
char *proc_thread_name(pid_t tid);
char *proc_command(pid_t tid);
struct error *proc_threads(pid_t pid, pid_vec *tids) MUST_CHECK;
/* A thread of the process that has not exited, the main one if possible; 0 if there is none. */
pid_t proc_live_thread(pid_t pid);

/* Joins a NULL-terminated argument list into what one would type. */
char *command_quote(char *const *arguments);
