#include "pmu/stream.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define READ_FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, since Linux 6.0 */

struct reading {
    struct tally tally;
    uint64_t lost;
};

static bool kernel_takes(struct perf_event_attr attr)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.exclude_kernel = true;
    AUTO_CLOSE int fd = event_open(&attr, 0, -1);
    return fd >= 0;
}

uint64_t stream_read_format(void)
{
    bool counts_losses = kernel_takes((struct perf_event_attr){.read_format = READ_FORMAT_LOST});
    return TALLY_READ_FORMAT | (counts_losses ? READ_FORMAT_LOST : 0);
}

bool stream_can_leave_out_children(void)
{
    return kernel_takes((struct perf_event_attr){.inherit = true, .inherit_thread = true});
}

/* In the order that split_tally_add() wants. */
void streams_stop(const stream_vec *streams)
{
    for (size_t i = streams->count; i-- > 0;)
        ioctl(streams->items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

static void end_thread(struct split_tally *splits, struct tally *tallies, size_t event_count)
{
    for (size_t event = 0; event < event_count; event++) {
        tally_add(&tallies[event], split_tally_total(&splits[event]));
        splits[event] = (struct split_tally){0};
    }
}

uint64_t streams_read(const stream_vec *streams, struct tally *tallies, size_t event_count)
{
    AUTO_FREE struct split_tally *splits = alloc_zeroed(event_count, sizeof *splits);
    AUTO_FREE bool *is_open = alloc_zeroed(event_count, sizeof(bool));
    memset(tallies, 0, event_count * sizeof *tallies);
    uint64_t lost = 0;
    VEC_EACH (stream, streams) {
        if (stream != streams->items && stream->tid != stream[-1].tid)
            end_thread(splits, tallies, event_count);
        struct reading reading = {0};
        if (read(stream->fd, &reading, sizeof reading) <= 0)
            continue;
        lost += reading.lost;
        is_open[stream->event] = true;
        if (stream->tid < 0)
            tally_add(&tallies[stream->event], reading.tally);
        else
            split_tally_add(&splits[stream->event], reading.tally, !stream->is_witness);
    }
    end_thread(splits, tallies, event_count);
    for (size_t event = 0; event < event_count; event++)
        if (!is_open[event])
            tallies[event] = TALLY_UNKNOWN;
    return lost;
}

static bool raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return false;
    if (limit.rlim_cur < limit.rlim_max)
        limit.rlim_cur = limit.rlim_max;
    else
        limit.rlim_cur = limit.rlim_max *= 2; /* root may */
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

/* The recording needs descriptors for other things too, so this does not wait until they have run out. */
void streams_reserve(size_t wanted)
{
    struct rlimit limit;
    while (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted + 1024)
        if (!raise_descriptor_limit())
            return;
}
