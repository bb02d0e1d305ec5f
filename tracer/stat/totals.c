#include "tracer/stat/totals.h"

#include <math.h>

static struct total *total_called(total_vec *totals, const char *name, const char *unit)
{
    VEC_EACH (total, totals)
        if (strcmp(total->name, name) == 0)
            return total;
    VEC_PUSH(totals, (struct total){.name = text_copy(name), .unit = unit ? text_copy(unit) : NULL});
    return &totals->items[totals->count - 1];
}

void totals_name(total_vec *totals, const char *name, const char *unit)
{
    total_called(totals, name, unit);
}

static void add_run(struct total *total, double value, struct tally tally)
{
    total->runs++;
    tally_add(&total->sum, tally);
    if (!tally_has_value(tally))
        return;
    double distance = value - total->mean;
    total->mean += distance / ++total->runs_with_value;
    total->squares += distance * (value - total->mean);
}

void totals_add_event(total_vec *totals, const struct event *event, struct tally tally)
{
    add_run(total_called(totals, event->name, event->unit),
            round((double)tally.raw * tally_factor(tally)) * event->scale, tally);
}

void totals_add_figure(total_vec *totals, const char *name, const char *unit, double value,
                       uint64_t elapsed_ns)
{
    struct tally tally = {value > 0 ? (uint64_t)llround(value) : 0, elapsed_ns, elapsed_ns};
    add_run(total_called(totals, name, unit), value, isnan(value) ? TALLY_UNKNOWN : tally);
}

void totals_store(const total_vec *totals, struct writer *writer)
{
    VEC_EACH (total, totals) {
        uint32_t runs = total->runs, valued = total->runs_with_value;
        if (!runs)
            continue;
        writer_set_counter(writer, &(struct counter_row){
                                       .event = total->name,
                                       .unit = total->unit,
                                       .has_value = valued != 0,
                                       .value = total->mean,
                                       .raw_value = (total->sum.raw + runs / 2) / runs,
                                       .enabled_ns = total->sum.enabled_ns / runs,
                                       .running_ns = total->sum.running_ns / runs,
                                       .runs = valued ? valued : runs,
                                       .deviation = valued > 1 ? sqrt(total->squares / (valued - 1)) : 0,
                                   });
    }
}

void totals_free(total_vec *totals)
{
    VEC_EACH (total, totals) {
        free(total->name);
        free(total->unit);
    }
    VEC_FREE(totals);
}
