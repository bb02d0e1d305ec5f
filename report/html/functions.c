/* The figures of the joint table. */
#include "report/html/parts.h"

#include <math.h>

static void put_event_kinds(struct json *json, const struct profile *profile)
{
    json_begin(json, "events", JSON_TABLE);
    VEC_EACH (event, &profile->events) {
        if (!profile_event_is_extra(event))
            continue;
        json_begin(json, NULL, JSON_ROW);
        json_text(json, "name", event->name);
        json_real(json, "perSample", event->per_sample);
        json_bool(json, "isClock", event->is_clock);
        json_bool(json, "isDataFiltered", event->is_data_filtered);
        json_end(json);
    }
    json_end(json);
    json_begin(json, "ratios", JSON_ARRAY);
    VEC_EACH (ratio, &profile->ratios)
        json_text(json, NULL, ratio->ratio->heading);
    json_end(json);
}

static void put_events(struct json *json, const struct profile *profile,
                       const struct profile_function *function)
{
    json_begin(json, "events", JSON_ARRAY);
    VEC_EACH (event, &profile->events) {
        if (!profile_event_is_extra(event))
            continue;
        json_begin(json, NULL, JSON_ARRAY);
        json_int(json, NULL, function->events[event - profile->events.items].samples);
        json_real(json, NULL, function->events[event - profile->events.items].amount);
        json_end(json);
    }
    json_end(json);
}

static void put_ratios(struct json *json, const struct profile *profile,
                       const struct profile_function *function)
{
    json_begin(json, "ratios", JSON_ARRAY);
    VEC_EACH (ratio, &profile->ratios) {
        double value = profile_ratio_of(profile, ratio, function);
        json_begin(json, NULL, JSON_ARRAY);
        json_real(json, NULL, value);
        json_text(json, NULL, isfinite(value) ? ratio->ratio->show(value).text : "");
        json_end(json);
    }
    json_end(json);
}

static void put_function(struct json *json, const struct profile *profile,
                         const struct profile_function *function)
{
    json_begin(json, NULL, JSON_ROW);
    json_int(json, "id", function->id);
    json_text(json, "name", function->name);
    json_text(json, "module", function->module);
    json_text(json, "file", function->file);
    json_int(json, "line", function->line);
    json_int(json, "calls", function->calls);
    json_text(json, "whyUncounted", function->why_uncounted);
    json_bool(json, "alsoInlined", function->also_inlined);
    json_bool(json, "isFiltered", function->filtered);
    json_int(json, "samples", function->time.samples);
    json_real(json, "self", function->time.amount);
    json_int(json, "totalSamples", function->total.samples);
    json_real(json, "total", function->total.amount);
    json_real(json, "overhead", function->overhead_ns);
    json_real(json, "firstHit", function->first_hit_ns);
    put_events(json, profile, function);
    put_ratios(json, profile, function);
    json_end(json);
}

void page_put_functions(struct page *page)
{
    put_event_kinds(&page->json, &page->profile);
    json_begin(&page->json, "functions", JSON_TABLE);
    VEC_EACH (function, &page->profile.functions) {
        put_function(&page->json, &page->profile, function);
        map_put(&page->known, (uint64_t)function->id);
    }
    json_end(&page->json);
}

void page_put_holder(struct page *page, const char *key, const struct paths *paths, routine_id id)
{
    const struct routine *holder = &paths->routines.items[paths->routines.items[id].holder];
    json_int(&page->json, key, holder->function_id);
    if (!holder->function_id || map_find(&page->known, (uint64_t)holder->function_id))
        return;
    map_put(&page->known, (uint64_t)holder->function_id);
    VEC_PUSH(&page->bystanders,
             (struct bystander){holder->function_id, text_copy(holder->name),
                                text_copy(holder->module ? holder->module : ""), !isnan(holder->calls)});
}

void page_put_bystanders(struct page *page)
{
    struct json *json = &page->json;
    json_begin(json, "bystanders", JSON_TABLE);
    VEC_EACH (bystander, &page->bystanders) {
        json_begin(json, NULL, JSON_ROW);
        json_int(json, "id", bystander->id);
        json_text(json, "name", bystander->name);
        json_text(json, "module", bystander->module);
        json_bool(json, "isCounted", bystander->is_counted);
        json_end(json);
    }
    json_end(json);
}
