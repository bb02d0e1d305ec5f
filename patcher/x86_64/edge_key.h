/* An entry of a table of edges is a key and a count. The key is the return address, and below it the number
 * of the counter. Assembly includes this too. */
#pragma once

#define EDGE_ENTRY_BYTES 16
#define EDGE_CALLS_AT 8
#define EDGE_NUMBER_BITS 17
#define EDGE_NUMBER_MAX ((1 << EDGE_NUMBER_BITS) - 1)
