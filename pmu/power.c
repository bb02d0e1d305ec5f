#include "pmu/power.h"

#include "base/clock.h"
#include "pmu/trial.h"

#include <ctype.h>
#include <errno.h>

#define CPUS "%s/devices/system/cpu"
#define ZONES "%s/class/powercap"
#define KHZ_PER_MHZ 1e3
#define MICROJOULES_PER_JOULE 1e6

/* Summed over the CPUs. */
struct idle_state {
    char *name;
    int64_t time_us, entries;
};

struct zone {
    char *folder, *name;
    uint64_t last_uj, used_uj;
};

struct weighted {
    double sum, weight;
};

struct power {
    name_list cpus;
    size_t idling_cpus;
    VEC(struct idle_state) states;
    struct weighted by_statistics, by_looks; /* kHz */
    VEC(struct zone) zones;
    bool zones_are_closed;
    uint64_t start_ns;
};

void power_add_events(event_vec *events)
{
    AUTO_NAMES name_list files = sysfs_list("%s/bus/event_source/devices/power/events", sysfs_root());
    VEC_EACH (file, &files) {
        AUTO_FREE char *name = text_format("power/%s/", *file);
        CLEANUP(event_free) struct event event = {0};
        AUTO_ERROR struct error *error = strchr(*file, '.') ? NULL : event_parse(name, "", &event);
        if (event.name && trial_open(&event, NULL) == 0)
            error = events_parse(name, events);
    }
}

static name_list list_cpus(void)
{
    AUTO_NAMES name_list all = sysfs_list(CPUS, sysfs_root());
    name_list cpus = {0};
    VEC_EACH (name, &all) {
        uint64_t is_online = 1;
        if (strncmp(*name, "cpu", 3) != 0 || !isdigit((unsigned char)(*name)[3]))
            continue;
        sysfs_read_number(&is_online, CPUS "/%s/online", sysfs_root(), *name);
        if (is_online)
            VEC_PUSH(&cpus, text_format(CPUS "/%s", sysfs_root(), *name));
    }
    return cpus;
}

static struct idle_state *state_called(struct power *power, const char *name)
{
    VEC_EACH (state, &power->states)
        if (strcmp(state->name, name) == 0)
            return state;
    VEC_PUSH(&power->states, (struct idle_state){.name = text_copy(name)});
    return &power->states.items[power->states.count - 1];
}

/* `sign` is -1 at the start and 1 at the end. */
static void add_idle_times(struct power *power, const char *cpu, int64_t sign)
{
    AUTO_NAMES name_list folders = sysfs_list("%s/cpuidle", cpu);
    power->idling_cpus += sign > 0 && folders.count;
    VEC_EACH (folder, &folders) {
        AUTO_FREE char *name = sysfs_read("%s/cpuidle/%s/name", cpu, *folder);
        uint64_t time_us = 0, entries = 0;
        if (!name || !sysfs_read_number(&time_us, "%s/cpuidle/%s/time", cpu, *folder))
            continue;
        sysfs_read_number(&entries, "%s/cpuidle/%s/usage", cpu, *folder);
        struct idle_state *state = state_called(power, name);
        state->time_us += sign * (int64_t)time_us;
        state->entries += sign * (int64_t)entries;
    }
}

/* Each line has a frequency and the time that was spent at it. */
static void add_frequency_times(struct power *power, const char *cpu, int64_t sign)
{
    AUTO_FREE char *text = sysfs_read("%s/cpufreq/stats/time_in_state", cpu);
    for (char *at = text; at && isdigit((unsigned char)*at); at += *at == '\n') {
        double khz = strtod(at, &at), ticks = (double)sign * strtod(at, &at);
        power->by_statistics.sum += khz * ticks;
        power->by_statistics.weight += ticks;
    }
}

static void add_times(struct power *power, int64_t sign)
{
    VEC_EACH (cpu, &power->cpus) {
        add_idle_times(power, *cpu, sign);
        add_frequency_times(power, *cpu, sign);
    }
}

/* A part of a package is called "core" in each of them, so a zone goes by its folder too. */
static void find_zones(struct power *power)
{
    AUTO_NAMES name_list folders = sysfs_list(ZONES, sysfs_root());
    VEC_EACH (folder, &folders) {
        struct zone zone = {0};
        if (!sysfs_read_number(&zone.last_uj, ZONES "/%s/energy_uj", sysfs_root(), *folder)) {
            power->zones_are_closed |= errno == EACCES;
            continue;
        }
        AUTO_FREE char *name = sysfs_read(ZONES "/%s/name", sysfs_root(), *folder);
        zone.folder = text_format(ZONES "/%s", sysfs_root(), *folder);
        zone.name = text_format("energy/%s/%s", *folder, name ? name : "");
        VEC_PUSH(&power->zones, zone);
    }
}

struct power *power_begin(bool has_events)
{
    struct power *power = NEW(struct power);
    power->cpus = list_cpus();
    if (!has_events)
        find_zones(power);
    power_look(power);
    power->start_ns = clock_now_ns();
    add_times(power, -1);
    return power;
}

void power_look(struct power *power)
{
    VEC_EACH (cpu, &power->cpus) {
        uint64_t khz = 0;
        power->by_looks.weight += sysfs_read_number(&khz, "%s/cpufreq/scaling_cur_freq", *cpu);
        power->by_looks.sum += (double)khz;
    }
    VEC_EACH (zone, &power->zones) {
        uint64_t now = zone->last_uj, range = zone->last_uj;
        sysfs_read_number(&now, "%s/energy_uj", zone->folder);
        sysfs_read_number(&range, "%s/max_energy_range_uj", zone->folder);
        zone->used_uj += now - zone->last_uj + (now < zone->last_uj ? range : 0);
        zone->last_uj = now;
    }
}

static void give_figures(struct power *power, power_visitor *visit, void *context)
{
    double elapsed_ns = (double)(clock_now_ns() - power->start_ns);
    add_times(power, 1);
    power_look(power);
    VEC_EACH (state, &power->states) {
        AUTO_FREE char *share = text_format("idle/%s/residency", state->name);
        AUTO_FREE char *time = text_format("idle/%s/time", state->name);
        AUTO_FREE char *entries = text_format("idle/%s/entries", state->name);
        double time_ns = (double)state->time_us * NS_PER_US;
        visit(context, share, "%", 100 * time_ns / (elapsed_ns * (double)power->idling_cpus));
        visit(context, time, "ns", time_ns);
        visit(context, entries, NULL, (double)state->entries);
    }
    struct weighted khz = power->by_statistics.weight > 0 ? power->by_statistics : power->by_looks;
    if (khz.weight > 0)
        visit(context, "frequency", "MHz", khz.sum / khz.weight / KHZ_PER_MHZ);
    VEC_EACH (zone, &power->zones)
        visit(context, zone->name, "J", (double)zone->used_uj / MICROJOULES_PER_JOULE);
}

void power_end(struct power *power, power_visitor *visit, void *context)
{
    if (visit)
        give_figures(power, visit, context);
    names_free(&power->cpus);
    VEC_EACH (state, &power->states)
        free(state->name);
    VEC_FREE(&power->states);
    VEC_EACH (zone, &power->zones) {
        free(zone->folder);
        free(zone->name);
    }
    VEC_FREE(&power->zones);
    free(power);
}

name_list power_absences(bool has_events)
{
    struct power *power = power_begin(has_events);
    AUTO_NAMES name_list events = sysfs_list("%s/bus/event_source/devices/power/events", sysfs_root());
    name_list lines = {0};
    if (!power->states.count)
        VEC_PUSH(&lines, text_copy("idle-state residency is absent: this machine has no cpuidle driver"));
    if (power->by_looks.weight == 0 && power->by_statistics.weight == 0)
        VEC_PUSH(&lines, text_copy("frequency is absent: this machine has no cpufreq driver"));
    if (!has_events && !power->zones.count)
        VEC_PUSH(&lines,
                 text_copy(events.count || power->zones_are_closed
                               ? "energy is absent: reading it needs root"
                               : "energy is absent: this machine has no power PMU and no powercap zone"));
    power_end(power, NULL, NULL);
    return lines;
}
