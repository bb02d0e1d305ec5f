#include "pmu/inventory.h"

#include "base/guess.h"
#include "pmu/names/names.h"
#include "pmu/trial.h"

#include <errno.h>
#include <fnmatch.h>

#define TRIAL_PERIOD 1000003
#define MAX_SUGGESTIONS 6

static struct error *list_names(known_names *names, bool with_foreign)
{
    generic_list(names);
    source_list(names);
    vendor_list(names, with_foreign);
    AUTO_NAMES name_list tracepoints = {0};
    TRY(tracepoint_match("*", &tracepoints));
    VEC_EACH (name, &tracepoints)
        known_names_add(names, *name, "tracepoint", NULL);
    return NULL;
}

static void try_name(const char *name, struct inventory_entry *entry)
{
    CLEANUP(event_free) struct event event = {0};
    AUTO_ERROR struct error *error = event_parse(name, "", &event);
    entry->use = error && error->code == EACCES ? USE_DENIED : USE_ABSENT;
    if (error)
        return;
    event.attr.sample_period = event.is_machine_wide ? 0 : TRIAL_PERIOD;
    int code = trial_open(&event, NULL);
    if (code && event.attr.sample_period) {
        event.attr.sample_period = 0;
        code = trial_open(&event, NULL);
    }
    if (!code)
        entry->use = event.attr.sample_period ? USE_SAMPLE : USE_COUNT;
    else if (code == EACCES || code == EPERM)
        entry->use = USE_DENIED;
    entry->needs_privilege = entry->use == USE_DENIED || event.is_kernel_only || event.is_machine_wide ||
                             event.attr.type == PERF_TYPE_TRACEPOINT;
    if (!code && !entry->needs_privilege && !event.is_kernel_denied) {
        event.attr.exclude_kernel = true;
        entry->needs_privilege = trial_open(&event, NULL) != 0;
    }
}

static bool is_picked(const char *pattern, const struct known_name *known)
{
    if (!pattern || strcasecmp(pattern, known->kind) == 0 || strcasestr(known->name, pattern))
        return true;
    const char *colons = strstr(known->name, "::");
    return fnmatch(pattern, known->name, FNM_CASEFOLD) == 0 ||
           (colons && fnmatch(pattern, colons + 2, FNM_CASEFOLD) == 0);
}

static bool is_tracepoint(const char *kind)
{
    return strcmp(kind, "tracepoint") == 0;
}

/* Closing a tracepoint takes the kernel tens of milliseconds, so one stands for the rest of its sort. */
static bool fares_alike(const struct inventory_entry *a, const struct inventory_entry *b)
{
    static const char calls[] = "syscalls:";
    return is_tracepoint(a->kind) && is_tracepoint(b->kind) && a->use != USE_ABSENT &&
           !strncmp(a->name, calls, strlen(calls)) == !strncmp(b->name, calls, strlen(calls));
}

static void add_entry(struct inventory *inventory, struct known_name *known)
{
    struct inventory_entry entry = {
        .name = TAKE(known->name), .kind = known->kind, .description = TAKE(known->description)};
    size_t count = inventory->entries.count;
    const struct inventory_entry *last = count ? &inventory->entries.items[count - 1] : NULL;
    if (last && fares_alike(last, &entry)) {
        entry.use = last->use;
        entry.needs_privilege = last->needs_privilege;
    } else if (!known->is_foreign) {
        try_name(entry.name, &entry);
    }
    VEC_PUSH(&inventory->entries, entry);
}

void inventory_take(const char *pattern, bool with_foreign, struct inventory *inventory)
{
    AUTO_TRIAL_FDS trial_fds held = {0};
    CLEANUP(known_names_free) known_names names = {0};
    AUTO_ERROR struct error *no_tracepoints = list_names(&names, with_foreign);
    struct inventory_entry breakpoint = {0};
    *inventory =
        (struct inventory){.why_no_events = trial_why_no_events(&held),
                           .why_no_tracepoints = no_tracepoints ? TAKE(no_tracepoints->message) : NULL};
    try_name("mem:0x1000:w", &breakpoint);
    inventory->has_breakpoints = breakpoint.use >= USE_COUNT;
    VEC_EACH (known, &names)
        if (is_picked(pattern, known))
            add_entry(inventory, known);
}

void inventory_free(struct inventory *inventory)
{
    VEC_EACH (entry, &inventory->entries) {
        free(entry->name);
        free(entry->description);
    }
    VEC_FREE(&inventory->entries);
    free(TAKE(inventory->why_no_events));
    free(TAKE(inventory->why_no_tracepoints));
}

char *inventory_nearest(const char *typed)
{
    CLEANUP(known_names_free) known_names names = {0};
    error_free(list_names(&names, false));
    AUTO_FREE char *first_word = text_format("%.*s", (int)strcspn(typed, ":/"), typed);
    AUTO_GUESS struct guess whole = {.typed = typed}, start = {.typed = first_word};
    VEC_EACH (known, &names) {
        const char *colons = strstr(known->name, "::");
        const char *name = colons && !strstr(typed, "::") ? colons + 2 : known->name;
        if (strcasecmp(name, typed) == 0 || strcasecmp(name, first_word) == 0)
            return NULL; /* the spelling is not what is wrong */
        guess_offer(&whole, name, strlen(name));
        guess_offer(&start, name, strlen(name));
    }
    return whole.name ? TAKE(whole.name) : TAKE(start.name);
}

static char *some_that_open(void)
{
    CLEANUP(known_names_free) known_names names = {0};
    generic_list(&names);
    AUTO_NAMES name_list found = {0};
    for (size_t i = 0; i < names.count && found.count < MAX_SUGGESTIONS; i++) {
        struct inventory_entry entry = {0};
        try_name(names.items[i].name, &entry);
        if (entry.use >= USE_COUNT)
            VEC_PUSH(&found, TAKE(names.items[i].name));
    }
    /* The timer sampler stands in for this one. */
    return found.count ? names_join(&found, MAX_SUGGESTIONS) : text_copy("cpu-clock");
}

char *inventory_advise(const char *typed)
{
    AUTO_FREE char *near = typed ? inventory_nearest(typed) : NULL;
    AUTO_FREE char *guess = near ? text_format("did you mean %s? Or ", near) : NULL;
    AUTO_FREE char *some = some_that_open();
    return text_format("%stry %s; 'tripline events' lists all", guess ? guess : "", some);
}
