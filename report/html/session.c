/* What was recorded, and how. */
#include "report/counters.h"
#include "report/html/parts.h"

void page_put_summary(struct json *json, const char *key, const summary *lines)
{
    json_begin(json, key, JSON_TABLE);
    VEC_EACH (line, lines) {
        json_begin(json, NULL, JSON_ROW);
        json_text(json, "topic", line->topic);
        json_text(json, "text", line->text);
        json_bool(json, "isWarning", line->is_warning);
        json_end(json);
    }
    json_end(json);
}

/* As the lines that `stat` prints. */
static void put_totals(struct page *page)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *stream = page->profile.session.is_stat ? open_memstream(&text, &size) : NULL;
    if (stream) {
        counters_print(&page->profile, 0, FORMAT_TABLE, stream);
        fclose(stream);
    }
    json_begin(&page->json, "totals", JSON_ARRAY);
    for (char *rest = text; rest && *rest;)
        json_text(&page->json, NULL, strsep(&rest, "\n"));
    json_end(&page->json);
}

static void put_per(struct page *page)
{
    if (!page->per.name)
        return;
    json_begin(&page->json, "per", JSON_OBJECT);
    json_text(&page->json, "name", page->per.name);
    json_int(&page->json, "calls", page->per.calls);
    json_bool(&page->json, "alsoInlined", page->per.also_inlined);
    json_end(&page->json);
}

void page_put_session(struct page *page)
{
    struct json *json = &page->json;
    const struct profile *profile = &page->profile;
    const struct profile_session *session = &profile->session;
    json_begin(json, "session", JSON_OBJECT);
    json_int(json, "id", session->id);
    json_int(json, "parts", session->parts);
    json_text(json, "command", session->system_wide ? "every process" : session->command);
    json_text(json, "label", session->label);
    json_text(json, "startedAt", session->started_at);
    json_int(json, "duration", session->duration_ns);
    json_int(json, "calls", profile->calls);
    json_real(json, "self", profile->self_ns);
    json_real(json, "overhead", profile->overhead_ns);
    json_real(json, "perSample", profile_ns_per_sample(profile));
    json_bool(json, "isCounted", session->counted);
    json_bool(json, "isSampled", profile->time_event);
    json_bool(json, "isFiltered",
              profile->time_event && profile_event_is_filtered(profile, profile->time_event));
    json_bool(json, "isFirstHit", session->is_first_hit);
    json_bool(json, "hasTotals", profile->time_event && session->stacks);
    json_bool(json, "hasEdges", session->has_edges);
    put_per(page);
    AUTO_SUMMARY summary lines = summary_of(profile, &page->per);
    page_put_summary(json, "summary", &lines);
    put_totals(page);
    json_end(json);
}
