/* The durations of one function's calls, in memory that all threads share. Assembly includes this too.
 *
 * There are eight buckets to each power of two of nanoseconds, and one for each number below 16. A bucket is
 * its calls, their total and their maximum. Threads mostly use different shards, to keep off each other's
 * cache lines.
 */
#pragma once

#define BUCKET_CALLS 0
#define BUCKET_TOTAL 8
#define BUCKET_MAX 16
#define BUCKET_BYTES 32
#define BUCKET_LOST 383 /* the last counts the calls whose start was lost */
#define HISTOGRAM_SHARD_BYTES 12288
#define HISTOGRAM_SHARDS 4
#define HISTOGRAM_BYTES 49152

/* Added to a histogram's offset: an exit without an entry may be that of a call whose stack has moved. */
#define HISTOGRAM_STACK_MAY_MOVE 1
