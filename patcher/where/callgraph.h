/* Questions to a program's static call graph: its direct calls and tail jumps, and those through the PLT and
 * the GOT. Each reads only as much code as its answer needs, and keeps what it has found. */
#pragma once

#include "image/pattern.h"
#include "patcher/where/program.h"

#define DEPTH_NONE UINT32_MAX
/* The answers about each take a few bytes for every function. */
#define CALLGRAPH_PATTERNS_MAX 1024

struct callgraph;

/* A function of one of the program's members. */
struct candidate {
    struct study *study;
    const struct image_function *function;
};

/* Takes the program over. */
struct callgraph *callgraph_open(struct program program);
void callgraph_close(struct callgraph *graph);
const struct program *callgraph_program(const struct callgraph *graph);

/* Whether the next two may be asked about the pattern. */
bool callgraph_has_room_for(const struct callgraph *graph, const struct pattern *pattern);
/* Whether it matches, or calls lead from it to a match. A symbol that no member defines matches by its name.
 */
bool callgraph_reaches(struct callgraph *graph, struct candidate candidate, const struct pattern *pattern);
/* The fewest calls that lead to it from a match, or DEPTH_NONE. */
uint32_t callgraph_depth(struct callgraph *graph, struct candidate candidate, const struct pattern *pattern);
bool callgraph_called_in_loop(struct callgraph *graph, struct candidate candidate);
/* Whether it matches any function, or any symbol that a member imports. */
bool callgraph_has_match(struct callgraph *graph, const struct pattern *pattern);
