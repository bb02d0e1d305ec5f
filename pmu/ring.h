/* The buffers that the kernel writes its records to, one for each online CPU. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>
#include <stdint.h>

struct ring {
    int cpu;
    int fd;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* of the data: a power of two */
};

struct rings {
    VEC(struct ring) all;
    int poll_fd; /* readable when one of them is a quarter full */
};

/* Gets a whole record, header included, that is valid until it returns. */
typedef void ring_visitor(void *context, const struct perf_event_header *record);

/* Makes them `size` bytes each, or as large as the limits on locked memory allow. The caller closes them,
 * also after an error. */
struct error *rings_open(struct rings *rings, size_t size) MUST_CHECK;
void rings_close(struct rings *rings);
void rings_drain(struct rings *rings, ring_visitor *visit, void *context);

void ring_drain(struct ring *ring, ring_visitor *visit, void *context);
