/* Two witnesses tell of a thread, and either may be absent. perf's record of its birth comes first, and makes
 * its row; the controller's message then binds its serial to that row. Their news of its end comes in either
 * order, so a thread lives until it has lost both its tid and its serial. A process outlives its last thread
 * by a commit, for the sake of messages that are a little late. */
#include "tracer/front/tasks.h"

#include "base/clock.h"

struct thread {
    struct process *process; /* NULL once the tid is no longer its own */
    pid_t pid, tid;
    enum thread_origin origin;
    thread_ref ref; /* 0 until it has a row */
    char name[16];
    bool perf_knows; /* and will report its exit */
    bool has_serial, had_serial;
    uint8_t reviews_left; /* 0, or it has exited and is kept for so many */
};

static void thread_free_if_unused(struct thread *thread)
{
    if (!thread->process && !thread->has_serial)
        free(thread);
}

static void thread_lose_tid(struct thread *thread)
{
    if (!thread)
        return;
    map_remove(&thread->process->threads, (uint64_t)thread->tid);
    thread->process = NULL;
    thread_free_if_unused(thread);
}

static struct thread *thread_find(const struct process *process, pid_t tid)
{
    return process ? map_pointer(&process->threads, (uint64_t)tid) : NULL;
}

static struct thread *thread_new(struct process *process, pid_t tid, enum thread_origin origin,
                                 const char *name)
{
    struct thread *thread = NEW(struct thread);
    *thread = (struct thread){.process = process, .pid = process->pid, .tid = tid, .origin = origin};
    snprintf(thread->name, sizeof thread->name, "%.15s", name);
    thread_lose_tid(thread_find(process, tid));
    map_put(&process->threads, (uint64_t)tid)->pointer = thread;
    return thread;
}

static thread_ref thread_row(struct tasks *tasks, struct thread *thread)
{
    if (!thread->ref.value) {
        const char *command = thread->process ? thread->process->command : "";
        /* A kernel thread has no command line. */
        AUTO_FREE char *bracketed = !*command && *thread->name && tasks->ledger->is_system_wide
                                        ? text_format("[%s]", thread->name)
                                        : NULL;
        const struct thread_row row = {.pid = thread->pid,
                                       .tid = thread->tid,
                                       .name = thread->name,
                                       .command = bracketed ? bracketed : command};
        thread->ref = writer_add_thread(tasks->ledger->writer, &row);
    }
    return thread->ref;
}

/* `command` may be NULL. */
static void thread_rename(struct tasks *tasks, struct thread *thread, const char *name, const char *command)
{
    if (*name)
        snprintf(thread->name, sizeof thread->name, "%.15s", name);
    if (thread->ref.value)
        writer_rename_thread(tasks->ledger->writer, thread->ref, thread->name, command);
}

static void end_threads(struct process *process)
{
    MAP_EACH (entry, &process->threads) {
        struct thread *thread = entry->value.pointer;
        thread->process = NULL;
        thread_free_if_unused(thread);
    }
    map_free(&process->threads);
}

static struct process *find_process(const struct tasks *tasks, pid_t pid)
{
    return map_pointer(&tasks->processes, (uint64_t)pid);
}

static void remove_process(struct tasks *tasks, struct process *process)
{
    if (!process)
        return;
    map_remove(&tasks->processes, (uint64_t)process->pid);
    process_drop_code(process);
    end_threads(process);
    process_free(process);
}

static struct process *fork_process(struct tasks *tasks, pid_t pid, pid_t parent, uint64_t time_ns)
{
    struct process *process = process_new(pid, find_process(tasks, parent), time_ns);
    remove_process(tasks, find_process(tasks, pid));
    map_put(&tasks->processes, (uint64_t)pid)->pointer = process;
    return process;
}

/* Whichever thread ran the exec has the process's id now, and no record tells that its old one is gone. */
static void exec_process(struct tasks *tasks, struct process *process, uint64_t time_ns)
{
    process_drop_code(process);
    end_threads(process);
    process->born_ns = time_ns;
    if (process->pid == tasks->root)
        tasks->awaits_exec = false;
}

void tasks_begin(struct tasks *tasks, struct ledger *ledger, pid_t root, const char *command, bool attached)
{
    *tasks = (struct tasks){.ledger = ledger, .root = root, .awaits_exec = !attached};
    process_set_command(fork_process(tasks, root, 0, 0), command);
}

void tasks_free(struct tasks *tasks)
{
    MAP_EACH (entry, &tasks->processes) {
        end_threads(entry->value.pointer);
        process_free(entry->value.pointer);
    }
    MAP_EACH (entry, &tasks->by_serial)
        free(entry->value.pointer);
    map_free(&tasks->processes);
    map_free(&tasks->by_serial);
}

struct process *tasks_process(struct tasks *tasks, pid_t pid)
{
    struct process *process = find_process(tasks, pid);
    if (process)
        return process;
    process = fork_process(tasks, pid, 0, 0);
    AUTO_FREE char *command = proc_command(pid);
    process_set_command(process, command);
    return process;
}

static struct thread *thread_of(struct process *process, pid_t tid)
{
    struct thread *thread = thread_find(process, tid);
    if (thread)
        return thread;
    AUTO_FREE char *name = proc_thread_name(tid);
    return thread_new(process, tid, THREAD_FOUND, name);
}

thread_ref tasks_row(struct tasks *tasks, struct process *process, pid_t tid)
{
    return thread_row(tasks, thread_of(process, tid));
}

thread_ref tasks_row_of_serial(struct tasks *tasks, uint32_t serial)
{
    struct thread *thread = map_pointer(&tasks->by_serial, serial);
    return thread ? thread_row(tasks, thread) : tasks_row(tasks, tasks_process(tasks, tasks->root), 0);
}

/* Of the whole system's threads, only those with samples get rows. */
static void thread_show(struct tasks *tasks, struct thread *thread)
{
    thread->perf_knows = true;
    if (!tasks->ledger->is_system_wide)
        thread_row(tasks, thread);
}

void tasks_add_placeholder(struct tasks *tasks, pid_t id, const char *name)
{
    struct process *process = tasks_process(tasks, id);
    process_set_command(process, name);
    thread_new(process, id, THREAD_FOUND, name);
}

void tasks_find_threads(struct tasks *tasks, pid_t pid)
{
    AUTO_VEC pid_vec tids = {0};
    error_free(proc_threads(pid, &tids));
    VEC_EACH (tid, &tids) {
        if (*tid == pid && proc_state(*tid) == 'Z')
            continue;
        thread_show(tasks, thread_of(tasks_process(tasks, pid), *tid));
    }
    tasks->found_ns = clock_now_ns();
}

static struct thread *apply_fork(struct tasks *tasks, const struct record *record)
{
    const struct thread *parent = thread_find(find_process(tasks, record->parent.pid), record->parent.tid);
    AUTO_FREE char *name = parent ? text_copy(parent->name) : proc_thread_name(record->tid);
    /* A survey of the system has found this one already, and perhaps not its parent. */
    struct thread *surveyed = thread_find(find_process(tasks, record->pid), record->tid);
    if (surveyed && tasks->ledger->is_system_wide && record->time_ns < tasks->found_ns && !parent)
        return surveyed;
    if (record->pid != record->parent.pid)
        return thread_new(fork_process(tasks, record->pid, record->parent.pid, record->time_ns), record->tid,
                          THREAD_FORKED, name);
    struct process *process = tasks_process(tasks, record->pid);
    struct thread *found = record->time_ns < tasks->found_ns ? thread_find(process, record->tid) : NULL;
    return found ? found : thread_new(process, record->tid, THREAD_CLONED, name);
}

static struct thread *apply_exec(struct tasks *tasks, const struct record *record)
{
    struct process *process = tasks_process(tasks, record->pid);
    if (!tasks->awaits_exec) {
        /* By now the process may be gone, or be running yet another program. */
        AUTO_FREE char *command = proc_command(record->pid);
        AUTO_FREE char *name = proc_thread_name(record->pid);
        process_set_command(process, *command && strcmp(name, record->name) == 0 ? command : record->name);
    }
    exec_process(tasks, process, record->time_ns);
    return thread_new(process, record->tid, THREAD_EXECED, record->name);
}

/* Events of the whole system go on sampling a thread after the record of its exit. */
static void apply_exit(struct tasks *tasks, const struct record *record)
{
    struct thread *thread = thread_find(find_process(tasks, record->pid), record->tid);
    if (thread && tasks->ledger->is_system_wide)
        thread->reviews_left = 2;
    else
        thread_lose_tid(thread);
}

void tasks_apply_record(struct tasks *tasks, const struct record *record)
{
    if (record->type == RECORD_EXIT) {
        apply_exit(tasks, record);
    } else if (record->type == RECORD_RENAME) {
        thread_rename(tasks, thread_of(tasks_process(tasks, record->pid), record->tid), record->name, NULL);
    } else {
        thread_show(tasks,
                    record->type == RECORD_FORK ? apply_fork(tasks, record) : apply_exec(tasks, record));
    }
}

/* The thread that perf has told of already, or else a new one, with all that its origin implies. */
static struct thread *thread_of_message(struct tasks *tasks, const struct message_thread *message)
{
    struct thread *thread = thread_find(find_process(tasks, message->pid), message->tid);
    bool starts_program = message->origin == THREAD_FORKED || message->origin == THREAD_EXECED;
    if (thread && !thread->had_serial && (!starts_program || thread->origin == message->origin))
        return thread;
    struct process *process =
        message->origin == THREAD_FORKED
            ? fork_process(tasks, message->pid, message->parent_pid, message->header.time_ns)
            : tasks_process(tasks, message->pid);
    if (message->origin == THREAD_EXECED)
        exec_process(tasks, process, message->header.time_ns);
    return thread_new(process, message->tid, message->origin, "");
}

void tasks_add_thread(struct tasks *tasks, const struct message_thread *message)
{
    tasks_end_thread(tasks, message->serial);
    struct thread *thread = thread_of_message(tasks, message);
    thread->has_serial = thread->had_serial = true;
    map_put(&tasks->by_serial, message->serial)->pointer = thread;
    if (*message->command)
        process_set_command(thread->process, message->command);
    thread_rename(tasks, thread, message->name, thread->process->command);
    if (!tasks->awaits_exec)
        thread_row(tasks, thread);
}

void tasks_rename_thread(struct tasks *tasks, const struct message_thread *message)
{
    struct thread *thread = map_pointer(&tasks->by_serial, message->serial);
    if (thread)
        thread_rename(tasks, thread, message->name, NULL);
}

void tasks_end_thread(struct tasks *tasks, uint32_t serial)
{
    struct thread *thread = map_pointer(&tasks->by_serial, serial);
    if (!thread)
        return;
    map_remove(&tasks->by_serial, serial);
    thread->has_serial = false;
    if (thread->process && !thread->perf_knows)
        thread_lose_tid(thread);
    else
        thread_free_if_unused(thread);
}

static void forget_exited_threads(struct process *process)
{
    AUTO_VEC VEC(struct thread *) gone = {0};
    MAP_EACH (entry, &process->threads) {
        struct thread *thread = entry->value.pointer;
        if (thread->reviews_left && !--thread->reviews_left)
            VEC_PUSH(&gone, thread);
    }
    VEC_EACH (thread, &gone)
        thread_lose_tid(*thread);
}

void tasks_review(struct tasks *tasks, bool is_last)
{
    AUTO_VEC VEC(struct process *) gone = {0};
    MAP_EACH (entry, &tasks->processes) {
        struct process *process = entry->value.pointer;
        if (tasks->ledger->is_system_wide)
            forget_exited_threads(process);
        bool is_empty = !process->threads.count && process->pid != tasks->root;
        if (is_last || (is_empty && process->was_empty))
            VEC_PUSH(&gone, process);
        else
            process_raise_doubts(process);
        process->was_empty = is_empty;
        process->has_fresh_jit = false;
    }
    VEC_EACH (process, &gone)
        remove_process(tasks, *process);
}
