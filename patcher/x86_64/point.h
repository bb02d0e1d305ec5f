/* What follows a `struct tripline_point` in the target's memory. Assembly includes this too. */
#pragma once

#define POINT_STATUS 56 /* 0, then the pid of the process that is initialising it, then POINT_READY */
#define POINT_INIT 64
#define POINT_ROUTINE 72
#define POINT_XSAVE_BYTES 80 /* or 0, if the hook leaves the vector registers alone */
#define POINT_BYTES 88

#define POINT_READY (-1)
/* x87, SSE, AVX and AVX-512. */
#define POINT_XSAVE_MASK 0xe7
