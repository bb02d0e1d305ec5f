/* What the controller tells of the probes, on its way to the session. */
#pragma once

#include "store/writer_probes.h"
#include "tracer/front/details.h"
#include "tracer/front/tasks.h"
#include "tracer/recorder.h"

/* All zeroes is one without probes. */
struct hit_log {
    const user_probe_vec *probes;
    struct catalog *catalog;
    probe_ref rows[PROBES_MAX];
    VEC(struct probed_site) sites; /* by their number, less 1 */
    size_t sites_written;
    struct map site_numbers; /* by function and probe */
    uint64_t recorded, dropped;
    bool was_scribbled_on;
};

/* `probes` may be NULL. */
void hit_log_begin(struct hit_log *log, const user_probe_vec *probes, struct catalog *catalog);
/* A much smaller form of the message, to wait in the timeline. The caller frees it. */
struct message *hit_log_shrink(struct hit_log *log, const struct message_hits *message);
/* For a message that has been shrunk. */
void hit_log_hear_shrunk(struct hit_log *log, struct tasks *tasks, const struct message *message,
                         uint64_t start_ns);
/* For MESSAGE_WANTED, MESSAGE_NO_DETAILS and MESSAGE_DROPPED. */
void hit_log_hear(struct hit_log *log, const struct message *message);
/* Before a commit. */
void hit_log_write(struct hit_log *log, const struct details *details, bool is_last);
struct probe_totals hit_log_total(const struct hit_log *log);
void hit_log_free(struct hit_log *log);
