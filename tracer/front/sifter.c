#include "tracer/front/sifter.h"

#include "base/clock.h"

/* A process is looked at after so many samples, and again at each doubling: it may have been loading its
 * libraries, its heap may have grown, and another process may have taken its place in the sieve. */
#define FIRST_LOOK_SAMPLES 32
/* A look reads all its binaries, which a recording of the whole system otherwise avoids. */
#define FIRST_LOOK_SAMPLES_IN_SYSTEM 1024

struct watched {
    struct outside outside;
    uint64_t samples;
    uint64_t looked_ns;
    uint64_t void_ns;  /* its first exec since the look, or 0 */
    uint64_t upset_ns; /* when something took a resident's place, or 0 */
    bool has_exited, is_given_up;
};

static void watched_free(struct watched *watched)
{
    outside_free(&watched->outside);
    free(watched);
}

void sifter_begin(struct sifter *sifter)
{
    if (!sifter->sieve)
        return;
    CLEANUP(outside_free) struct outside outside = {0};
    outside_everywhere(sifter->catalog->ledger, &outside);
    sieve_set_common(sifter->sieve, &outside.rule);
}

void sifter_free(struct sifter *sifter)
{
    MAP_EACH (entry, &sifter->watched)
        watched_free(entry->value.pointer);
    map_free(&sifter->watched);
    VEC_FREE(&sifter->due);
    sieve_free(sifter->sieve);
}

static struct watched *watched_of(struct sifter *sifter, pid_t pid)
{
    union map_value *slot = map_put(&sifter->watched, (uint64_t)pid);
    if (!slot->pointer)
        slot->pointer = NEW(struct watched);
    return slot->pointer;
}

void sifter_look(struct sifter *sifter, pid_t pid)
{
    if (!sifter->sieve)
        return;
    struct watched *watched = watched_of(sifter, pid);
    outside_free(&watched->outside);
    watched->looked_ns = clock_now_ns();
    watched->void_ns = 0;
    sieve_claim(sifter->sieve, pid);
    outside_of_process(sifter->catalog, pid, &watched->outside);
    sieve_set(sifter->sieve, pid, &watched->outside.rule);
}

static uint64_t first_look(const struct sifter *sifter)
{
    return sifter->catalog->ledger->is_system_wide ? FIRST_LOOK_SAMPLES_IN_SYSTEM : FIRST_LOOK_SAMPLES;
}

static void hear_sample(struct sifter *sifter, pid_t pid)
{
    uint64_t samples = ++watched_of(sifter, pid)->samples;
    if (samples >= first_look(sifter) && !(samples & (samples - 1)))
        VEC_PUSH(&sifter->due, pid);
}

static void hear_change(struct sifter *sifter, struct watched *watched, const struct record *record)
{
    bool is_news = record->time_ns > watched->looked_ns;
    if (record->type == RECORD_EXEC) {
        /* Each CPU has a ring of its own, so the new program's samples may have been heard already. */
        watched->samples = watched->samples < first_look(sifter) ? watched->samples : first_look(sifter);
        VEC_PUSH(&sifter->due, record->pid);
        watched->has_exited = false; /* the first thread does, if another one runs the exec */
        if (is_news && (!watched->void_ns || record->time_ns < watched->void_ns))
            watched->void_ns = record->time_ns;
    } else if (record->type == RECORD_EXIT && record->tid == record->pid) {
        watched->has_exited = true;
        VEC_PUSH(&sifter->due, record->pid);
    } else if (record->type == RECORD_MAPPING && is_news &&
               (!watched->upset_ns || record->time_ns < watched->upset_ns) &&
               outside_is_upset_by(&watched->outside, &record->mapping)) {
        watched->upset_ns = record->time_ns;
        VEC_PUSH(&sifter->due, record->pid);
    }
}

void sifter_hear(struct sifter *sifter, const struct record *record)
{
    if (!sifter->sieve || record->pid <= 0)
        return;
    struct watched *watched = map_pointer(&sifter->watched, (uint64_t)record->pid);
    if (record->type == RECORD_SAMPLE && !record->sample.in_kernel)
        hear_sample(sifter, record->pid);
    else if (watched)
        hear_change(sifter, watched, record);
}

static void act_on(struct sifter *sifter, pid_t pid, struct watched *watched)
{
    if (watched->upset_ns && (!watched->void_ns || watched->upset_ns < watched->void_ns)) {
        sieve_release(sifter->sieve, pid);
        watched->is_given_up = true;
        ledger_warn(sifter->catalog->ledger,
                    "process %d mapped other code over a library that it needs, so the kernel may have "
                    "dropped samples that the filter picks; TRIPLINE_FILTER=reader avoids that",
                    pid);
    }
    watched->upset_ns = 0;
    if (watched->has_exited) {
        map_remove(&sifter->watched, (uint64_t)pid);
        watched_free(watched);
    } else if (!watched->is_given_up && watched->samples >= first_look(sifter)) {
        sifter_look(sifter, pid);
    }
}

static int compare_pids(const void *left, const void *right)
{
    return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

void sifter_act(struct sifter *sifter)
{
    if (!sifter->has_told_session && sifter->sieve && sieve_is_attached(sifter->sieve)) {
        writer_set_filtered_in_kernel(sifter->catalog->ledger->writer);
        sifter->has_told_session = true;
    }
    VEC_SORT(&sifter->due, compare_pids);
    VEC_EACH (pid, &sifter->due) {
        struct watched *watched = map_pointer(&sifter->watched, (uint64_t)*pid);
        if (watched && (pid == sifter->due.items || *pid != pid[-1]))
            act_on(sifter, *pid, watched);
    }
    sifter->due.count = 0;
}

uint64_t sifter_dropped(const struct sifter *sifter)
{
    return sifter->sieve ? sieve_totals(sifter->sieve).samples : 0;
}
