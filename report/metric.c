#include "report/metric.h"

#include "base/guess.h"
#include "report/ratios.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

static struct error *no_such_event(const struct profile *profile, const char *name)
{
    AUTO_GUESS struct guess guess = {.typed = name};
    AUTO_FREE char *list = NULL;
    VEC_EACH (event, &profile->events) {
        text_append(&list, "%s%s", list ? ", " : "", event->name);
        guess_offer(&guess, event->name, strlen(event->name));
        AUTO_FREE char *bare = text_format("%.*s", (int)strcspn(event->name, ":"), event->name);
        if (event_is(event->name, bare))
            guess_offer(&guess, bare, strlen(bare));
    }
    AUTO_FREE char *otherwise = text_format("name one of those, or record with -e %s", name);
    AUTO_FREE char *advice = guess_advice(&guess, otherwise);
    return error_new("session %" PRId64 " has no one event called '%s' (it sampled %s); %s",
                     profile->session.id, name, list ? list : "none", advice);
}

/* An event also goes by its name without modifiers, if no other does. */
static const struct profile_event *find_event(const struct profile *profile, const char *name)
{
    const struct profile_event *similar = NULL;
    size_t similar_count = 0;
    VEC_EACH (event, &profile->events) {
        if (strcmp(event->name, name) == 0)
            return event;
        if (event_is(event->name, name)) {
            similar = event;
            similar_count++;
        }
    }
    return similar_count == 1 ? similar : NULL;
}

struct error *metric_choose(const struct profile *profile, const char *event, bool is_off_cpu,
                            const struct per_unit *per, struct metric *metric)
{
    *metric = (struct metric){
        .profile = profile, .is_off_cpu = is_off_cpu, .is_time = true, .scale = 1, .per = per};
    if (is_off_cpu && !profile->session.has_off_cpu)
        return error_new("session %" PRId64 " has no blocked time; record with --off-cpu",
                         profile->session.id);
    if (is_off_cpu)
        return NULL;
    metric->event = event ? find_event(profile, event) : profile->time_event;
    if (event && !metric->event)
        return no_such_event(profile, event);
    if (event)
        metric->is_time = metric->event->is_clock;
    else if (metric->event)
        metric->scale = metric->event->ns_per_event;
    return NULL;
}

static double divided(const struct metric *metric, double figure)
{
    return metric->per->name ? figure / (double)metric->per->calls : figure;
}

static struct figure show_amount(const struct metric *metric, double amount)
{
    return (metric->is_time ? units_duration : units_amount)(divided(metric, amount));
}

char *metric_describe(const struct metric *metric, double amount)
{
    struct figure figure = show_amount(metric, amount);
    if (metric->is_time)
        return text_copy(figure.text);
    return text_format("%s %s%s", figure.text, metric->event->name,
                       strcmp(figure.text, "1") == 0 ? " event" : "");
}

void metric_put_share(struct sheet sheet, const struct metric *metric, double amount, double whole)
{
    sheet_text(sheet, (struct field){"share", NULL, metric->is_off_cpu}, COLUMN_FIGURE,
               amount > 0 ? units_share(amount / whole).text : "");
    sheet_real(sheet, DATA_FIELD("share"), NULL, amount / whole);
}

/* With --per, a table has the quotient only, and programs get both. */
static void put_divisible(struct sheet sheet, const struct metric *metric, struct field field, double figure,
                          const char *shown)
{
    bool per = metric->per->name;
    AUTO_FREE char *heading =
        sheet.naming && field.heading && per ? text_format("%s per", field.heading) : NULL;
    AUTO_FREE char *key = per ? text_format("%s_per", field.key) : NULL;
    sheet_text(sheet, TABLE_FIELD(heading ? heading : field.heading), COLUMN_FIGURE, shown);
    sheet_whole(sheet, DATA_FIELD(field.key), NULL, figure);
    sheet_real(sheet, DATA_FIELD(key), NULL, divided(metric, figure));
}

static struct figure show_count(const struct metric *metric, double count)
{
    return metric->per->name || !(fabs(count) < 9e18) ? units_amount(divided(metric, count))
                                                      : units_count((int64_t)count);
}

void metric_put_amount(struct sheet sheet, const struct metric *metric, const char *name,
                       struct weight weight)
{
    AUTO_FREE char *key = text_format("%s%s", name, metric->is_time ? "_ns" : "");
    put_divisible(sheet, metric, FIELD(name, key), weight.amount,
                  weight.amount > 0 ? show_amount(metric, weight.amount).text : "");
}

void metric_put_counts(struct sheet sheet, const struct metric *metric, struct weight weight, bool is_brief)
{
    if (!metric->is_off_cpu) {
        sheet_int(sheet, OPTIONAL_FIELD(is_brief ? NULL : "samples", "samples"), COLUMN_COUNT, true,
                  weight.count);
        return;
    }
    double waits = (double)weight.count;
    AUTO_FREE char *shown = text_format("%s%s", metric->profile->session.off_cpu_by_timer ? "≥" : "",
                                        show_count(metric, waits).text);
    put_divisible(sheet, metric, FIELD("waits", "waits"), waits, shown);
    sheet_real(sheet, FIELD(is_brief ? NULL : "wakes/s", "wakeups_per_second"), units_amount,
               1e9 * waits / (double)metric->profile->session.duration_ns);
    sheet_real(sheet, FIELD(is_brief ? NULL : "mean", "mean_ns"), units_duration, weight.amount / waits);
    sheet_whole(sheet, FIELD("max", "max_ns"), units_duration, weight.longest);
}

void metric_put_calls(struct sheet sheet, const struct metric *metric, const char *heading, double calls,
                      const char *if_unknown)
{
    const char *key = heading && strcmp(heading, "all calls") == 0 ? "all_calls" : "calls";
    put_divisible(sheet, metric, FIELD(metric->profile->session.counted ? heading : NULL, key), calls,
                  isnan(calls) ? if_unknown : show_count(metric, calls).text);
}
