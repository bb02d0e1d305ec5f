/* How long the calls of the timed functions took. */
#include "report/details/durations.h"
#include "report/html/parts.h"

static void put_bars(struct json *json, const struct timed_function *timing)
{
    AUTO_VEC duration_range_vec bars = timed_function_histogram(timing);
    json_begin(json, "bars", JSON_ARRAY);
    VEC_EACH (bar, &bars) {
        json_begin(json, NULL, JSON_ARRAY);
        json_int(json, NULL, bar->low_ns);
        json_int(json, NULL, bar->high_ns);
        json_int(json, NULL, bar->calls);
        json_int(json, NULL, bar->total_ns);
        json_end(json);
    }
    json_end(json);
}

static void put_timing(struct json *json, const struct timed_function *timing)
{
    AUTO_FREE char *description = timed_function_describe(timing);
    bool is_whole = !timing->why_untimed;
    json_begin(json, NULL, JSON_ROW);
    json_int(json, "id", timing->id);
    json_text(json, "name", timing->name);
    json_real(json, "calls", known_if(timing->has_calls, (double)timing->calls));
    json_int(json, "timed", timing->timed);
    json_real(json, "tail", known_if(is_whole, (double)timing->tail_calls));
    json_real(json, "unfinished", known_if(is_whole, (double)timing->unfinished));
    json_real(json, "lost", known_if(is_whole, (double)timing->lost));
    json_real(json, "p50", timing->p50_ns);
    json_real(json, "p99", timing->p99_ns);
    json_real(json, "max", timing->max_ns);
    json_real(json, "total", timing->total_ns);
    json_text(json, "whyUntimed", timing->why_untimed);
    json_text(json, "description", description);
    put_bars(json, timing);
    json_end(json);
}

struct error *page_put_timings(struct page *page)
{
    CLEANUP(durations_free) struct durations durations = {.session = &page->profile.session};
    TRY(durations_load(page->store, NULL, &durations));
    json_text(&page->json, "timingCaveat", durations_caveat(durations.session));
    json_begin(&page->json, "timings", JSON_TABLE);
    VEC_EACH (timing, &durations.timings)
        put_timing(&page->json, timing);
    json_end(&page->json);
    return NULL;
}
