/* The parts of a page's data. page/data.d.ts describes what each of them writes. */
#pragma once

#include "report/html/html.h"
#include "report/html/json.h"
#include "report/stacks/paths.h"
#include "report/summary.h"

/* A function that the joint table lacks: it was neither called nor sampled, but it waited or made a call. */
struct bystander {
    int64_t id;
    char *name, *module;
    bool is_counted;
};

struct page {
    struct store *store;
    const struct html_options *options;
    struct json json;
    struct profile profile;
    struct per_unit per;
    struct metric time;
    struct map known; /* the ids of the profile's functions and of the bystanders */
    VEC(struct bystander) bystanders;
};

/* Writes the id of the function that holds the routine's code, and sees to it that the page knows it. */
void page_put_holder(struct page *page, const char *key, const struct paths *paths, routine_id id);
void page_put_summary(struct json *json, const char *key, const summary *lines);

void page_put_session(struct page *page);
void page_put_functions(struct page *page);
struct error *page_put_flames(struct page *page) MUST_CHECK;
struct error *page_put_arcs(struct page *page) MUST_CHECK;
struct error *page_put_tables(struct page *page) MUST_CHECK;
struct error *page_put_timings(struct page *page) MUST_CHECK;
struct error *page_put_code(struct page *page) MUST_CHECK;
/* After all that call page_put_holder(). */
void page_put_bystanders(struct page *page);
