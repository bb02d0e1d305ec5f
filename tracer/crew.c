/* The leader only forks the members, speaks for them and passes on the order to stop. A member is an ordinary
 * front process, which also stops if the leader dies. */
#include "tracer/crew.h"

#include "base/map.h"
#include "store/merge.h"
#include "tracer/job.h"
#include "tracer/output_name.h"
#include "tracer/refusal.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEWS_TEXT_BYTES 4096

enum news_kind {
    NEWS_NOTE,
    NEWS_WAITING,
    NEWS_ARMED,
    NEWS_UNMATCHED,
    NEWS_FAILED,
    NEWS_STORED,
};

/* From a member to the leader. */
struct news {
    enum news_kind kind;
    size_t member;
    struct recorder_totals totals; /* of NEWS_STORED */
    char text[NEWS_TEXT_BYTES];
};

struct crew_member {
    pid_t recorder; /* 0 once it has been waited for */
    bool is_armed;
};

struct crew {
    struct recording_options options;
    pid_vec targets;
    VEC(struct crew_member) members;
    struct crew_result *result;
    struct job job;
    int socket;
    struct map said; /* by hash */
    struct error *failure;
};

/* In a member. A recording's callbacks have no context. */
static struct {
    int socket;
    size_t index;
} self;

static void tell(struct news news, const char *text)
{
    news.member = self.index;
    snprintf(news.text, sizeof news.text, "%s", text);
    send(self.socket, &news, sizeof news, MSG_NOSIGNAL);
}

static void tell_note(const char *line)
{
    tell((struct news){.kind = NEWS_NOTE}, line);
}

static void tell_waiting(void)
{
    tell((struct news){.kind = NEWS_WAITING}, "");
}

static void tell_armed(pid_t pid, const char *command)
{
    (void)pid;
    tell((struct news){.kind = NEWS_ARMED}, command);
}

static _Noreturn void run_member(struct crew *crew, pid_t leader)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != leader)
        _exit(EXIT_FAILURE);
    close(crew->socket);
    job_free(&crew->job);
    struct recording_options options = crew->options;
    options.pid = crew->targets.items[self.index];
    options.started = NULL;
    options.committed = NULL;
    options.finishing = NULL;
    options.armed = tell_armed;
    options.recorder.notify = tell_note;
    options.recorder.waiting = tell_waiting;
    struct recording_result result = {0};
    const struct error *error = recording_run(&options, &result);
    if (result.unmatched)
        tell((struct news){.kind = NEWS_UNMATCHED}, result.unmatched);
    if (result.stored)
        tell((struct news){.kind = NEWS_STORED, .totals = result.totals}, "");
    if (error)
        tell((struct news){.kind = NEWS_FAILED}, error->message);
    _exit(EXIT_SUCCESS);
}

static void fail(struct crew *crew, struct error *error)
{
    if (crew->failure)
        error_free(error);
    else
        crew->failure = error;
}

/* A thread's id stands for its process, which must not be recorded twice. */
static struct error *find_targets(struct crew *crew, const pid_vec *given)
{
    const struct recorder_options *recorder = &crew->options.recorder;
    CLEANUP(map_free) struct map seen = {0};
    VEC_EACH (each, given) {
        pid_t pid = *each;
        TRY(refusal_check(&pid, recorder->counting != COUNTING_NONE || recorder->off_cpu));
        if (!map_put(&seen, (uint64_t)pid)->number++)
            VEC_PUSH(&crew->targets, pid);
    }
    if (!crew->targets.count)
        return error_new("there is no process to record");
    crew->options.crew = &crew->targets;
    return output_name_expand(crew->options.output, crew->targets.items[0], &crew->result->path);
}

/* Signals are blocked first, so that one which comes early waits for a member to read it. */
static struct error *start_members(struct crew *crew)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno("cannot make a socket");
    crew->socket = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    self.socket = theirs;
    signal(SIGCHLD, SIG_DFL);
    TRY(job_begin(&crew->job, 0, false));
    pid_t leader = getpid();
    for (self.index = 0; self.index < crew->targets.count; self.index++) {
        pid_t recorder = fork();
        if (recorder < 0)
            return error_errno("cannot start a recorder for each process");
        if (!recorder)
            run_member(crew, leader);
        VEC_PUSH(&crew->members, (struct crew_member){.recorder = recorder});
        VEC_PUSH(&crew->result->parts, (struct recording_result){.path = text_copy(crew->result->path)});
    }
    return NULL;
}

static bool is_new(struct crew *crew, const char *text)
{
    return !map_put(&crew->said, hash_bytes(0, text, strlen(text)))->number++;
}

static void hear(struct crew *crew, const struct news *news)
{
    struct recording_result *part = &crew->result->parts.items[news->member];
    const struct recorder_options *recorder = &crew->options.recorder;
    switch (news->kind) {
    case NEWS_NOTE:
        if (is_new(crew, news->text))
            recorder->notify(news->text);
        break;
    case NEWS_WAITING:
        if (recorder->waiting && is_new(crew, news->text))
            recorder->waiting();
        break;
    case NEWS_ARMED:
        crew->members.items[news->member].is_armed = true;
        break;
    case NEWS_UNMATCHED:
        part->unmatched = is_new(crew, news->text) ? text_copy(news->text) : NULL;
        break;
    case NEWS_FAILED:
        fail(crew, error_new("process %d: %s", crew->targets.items[news->member], news->text));
        break;
    case NEWS_STORED:
        part->stored = true;
        part->totals = news->totals;
        break;
    }
}

/* Returns how many are left, all of whose news so far has then been heard. */
static size_t catch_up(struct crew *crew)
{
    size_t left = 0;
    for (size_t i = 0; i < crew->members.count; i++) {
        struct crew_member *member = &crew->members.items[i];
        int status = 0;
        if (member->recorder && waitpid(member->recorder, &status, WNOHANG) != 0)
            member->recorder = 0;
        if (status)
            fail(crew, error_new("the recorder of process %d was killed", crew->targets.items[i]));
        left += member->recorder != 0;
    }
    for (struct news news; recv(crew->socket, &news, sizeof news, MSG_DONTWAIT) == sizeof news;)
        hear(crew, &news);
    return left;
}

/* 0 while any is still on its way. */
static size_t count_armed(const struct crew *crew)
{
    size_t count = 0;
    VEC_EACH (member, &crew->members) {
        if (member->recorder && !member->is_armed)
            return 0;
        count += member->is_armed;
    }
    return count;
}

static void lead(struct crew *crew, void (*armed)(size_t count))
{
    bool is_announced = false, is_stopping = false;
    for (bool must_stop = crew->failure != NULL;; must_stop = crew->job.interrupted) {
        size_t left = catch_up(crew);
        if (!is_announced && (is_announced = count_armed(crew) > 0))
            armed(count_armed(crew));
        if (!left)
            return;
        VEC_EACH (member, &crew->members)
            if (must_stop && !is_stopping && member->recorder)
                kill(member->recorder, SIGTERM);
        is_stopping |= must_stop;
        struct pollfd fds[] = {{.fd = crew->socket, .events = POLLIN},
                               {.fd = crew->job.signals, .events = POLLIN}};
        poll(fds, COUNT_OF(fds), -1);
        job_update(&crew->job);
    }
}

static struct error *add_sum(const struct crew *crew)
{
    static const sig_atomic_t never = 0;
    struct crew_result *result = crew->result;
    AUTO_VEC VEC(int64_t) ids = {0};
    VEC_EACH (part, &result->parts)
        if (part->stored)
            VEC_PUSH(&ids, part->totals.session_id);
    if (ids.count < 2)
        return NULL;
    if (crew->options.finishing)
        crew->options.finishing();
    const char *label = crew->options.recorder.label;
    const struct merge_request request = {.output = result->path,
                                          .own = ids.items,
                                          .own_count = ids.count,
                                          .sum = true,
                                          .label = label ? label : "sum",
                                          .stop = &never};
    AUTO_MERGE_RESULT struct merge_result merged = {0};
    TRY(error_wrap(store_merge(&request, &merged), "each process has its session, but there is no sum"));
    result->sum_id = merged.sum_id;
    return NULL;
}

static void crew_free(struct crew *crew)
{
    VEC_FREE(&crew->targets);
    VEC_FREE(&crew->members);
    job_free(&crew->job);
    cleanup_close(&crew->socket);
    map_free(&crew->said);
}

struct error *crew_run(const struct recording_options *options, void (*armed)(size_t count),
                       struct crew_result *result)
{
    CLEANUP(crew_free)
    struct crew crew = {
        .options = *options, .result = result, .job = {.signals = -1, .exit_fd = -1}, .socket = -1};
    TRY(find_targets(&crew, options->crew));
    crew.failure = start_members(&crew);
    if (options->started)
        options->started(crew.targets.items[0]);
    lead(&crew, armed);
    fail(&crew, add_sum(&crew));
    return crew.failure;
}

void crew_result_free(struct crew_result *result)
{
    VEC_FREE(&result->parts);
    free(result->path);
}
