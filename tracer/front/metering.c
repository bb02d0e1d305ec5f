#include "tracer/front/metering.h"

#include "tracer/stat/totals.h"

#include <math.h>

struct error *metering_start(struct metering *metering, struct meter_target target)
{
    if (!metering->choice->counted.count)
        return NULL;
    TRY(meter_open(&metering->choice->counted, target, &metering->meter));
    meter_start(metering->meter);
    return NULL;
}

void metering_stop(const struct metering *metering)
{
    if (metering->meter)
        meter_stop(metering->meter);
}

void metering_free(struct metering *metering)
{
    meter_free(TAKE(metering->meter));
    VEC_FREE(&metering->periods);
}

/* What rounding takes from one period goes to the next. */
void metering_scale(struct metering *metering, struct tally so_far, struct record_sample *sample)
{
    while (metering->periods.count <= sample->event)
        VEC_PUSH(&metering->periods, (struct scaled_periods){0});
    struct scaled_periods *periods = &metering->periods.items[sample->event];
    periods->raw += sample->period;
    periods->owed += (double)sample->period * (tally_factor(so_far) - 1);
    double whole = floor(periods->owed);
    periods->owed -= whole;
    sample->period += (uint64_t)whole;
    periods->scaled += sample->period;
}

double metering_time_factor(const struct metering *metering)
{
    const struct event *base = choice_time_base(metering->choice);
    size_t index = (size_t)(base - metering->choice->events.items);
    const struct scaled_periods *periods =
        index < metering->periods.count ? &metering->periods.items[index] : NULL;
    return periods && periods->raw ? (double)periods->scaled / (double)periods->raw : 1;
}

void metering_store(const struct metering *metering, const struct sampler *sampler, struct ledger *ledger)
{
    CLEANUP(totals_free) total_vec totals = {0};
    const struct choice *choice = metering->choice;
    for (size_t i = 0; i < choice->events.count; i++) {
        const struct event *event = &choice->events.items[i];
        struct tally tally = sampler_tally(sampler, i);
        if (sampler_has_totals(sampler))
            totals_add_event(&totals, event, tally);
        if (event->variable && !tally_has_value(tally))
            ledger_warn(ledger, "%s was never watched, as the command's start was not seen; attach with -p",
                        event->name);
    }
    for (size_t i = 0; metering->meter && i < choice->counted.count; i++) {
        const struct event *event = &choice->counted.items[i];
        totals_add_event(&totals, event, meter_read(metering->meter, i));
        ledger_note(ledger, "%s cannot be sampled, so there is only its total%s", event->name,
                    event->is_machine_wide ? ", which is the whole machine's" : "");
    }
    if (choice_time_base(choice)->attr.exclude_kernel) {
        struct sampler_totals whole = sampler_totals(sampler);
        totals_add_figure(&totals, COUNTER_SYSTEM_TIME, "ns", round(whole.unseen_ns), whole.cpu_ns);
    }
    if (metering->meter && meter_may_miss_threads(metering->meter))
        ledger_warn(ledger, "threads kept starting at the attach, and the totals may lack some of those");
    totals_store(&totals, ledger->writer);
}
