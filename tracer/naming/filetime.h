/* Files are stamped by the wall clock, and a recording runs on the monotonic one. */
#pragma once

#include "base/clock.h"

/* What clock_now_ns() said at that wall-clock time: negative if it was before the machine started. Files are
 * stamped up to a timer tick early. */
static inline int64_t filetime_ns(struct timespec stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = ((double)now.tv_sec - (double)stamp.tv_sec) * 1e9 + (double)(now.tv_nsec - stamp.tv_nsec);
    if (age > 1e18 || age < -1e18)
        return age > 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)clock_now_ns() - (int64_t)age;
}
