/* Each PMU has a folder: `type` is its number, format/ says in which bits of the configuration each term
 * goes, and events/ gives names to lists of terms. One with a `cpus` file is a core PMU of a hybrid
 * processor, and one with a `cpumask` counts for more than a thread. */
#include "pmu/names/names.h"

#define DEVICES "%s/bus/event_source/devices"
#define MAX_NAMED 8

struct term {
    const char *key;
    const char *value; /* or NULL */
};

struct encoding {
    const char *pmu;
    struct event *event;
    struct event_variant variant;
};

static char *read_file(const char *pmu, const char *folder, const char *name)
{
    return sysfs_read(DEVICES "/%s/%s/%s", sysfs_root(), pmu, folder, name);
}

static bool has_file(const char *pmu, const char *name)
{
    AUTO_FREE char *text = read_file(pmu, ".", name);
    return text != NULL;
}

static uint32_t type_of(const char *pmu)
{
    uint64_t type = UINT32_MAX;
    sysfs_read_number(&type, DEVICES "/%s/type", sysfs_root(), pmu);
    return (uint32_t)type;
}

/* "uncore_imc" stands for uncore_imc_0 and its like, and "cpu" for both kinds of core. */
static bool is_called(const char *pmu, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(pmu, name, length) != 0)
        return false;
    const char *rest = pmu + length;
    if (!*rest)
        return true;
    if (strcmp(name, "cpu") == 0)
        return has_file(pmu, "cpus");
    return rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")];
}

static name_list pmus_called(const char *name)
{
    AUTO_NAMES name_list all = sysfs_list(DEVICES, sysfs_root());
    name_list found = {0};
    VEC_EACH (pmu, &all)
        if (is_called(*pmu, name))
            VEC_PUSH(&found, TAKE(*pmu));
    return found;
}

bool source_exists(const char *pmu)
{
    AUTO_NAMES name_list found = pmus_called(pmu);
    return found.count != 0;
}

static name_list aliases_of(const char *pmu)
{
    AUTO_NAMES name_list files = sysfs_list(DEVICES "/%s/events", sysfs_root(), pmu);
    name_list aliases = {0};
    VEC_EACH (file, &files)
        if (!strchr(*file, '.'))
            VEC_PUSH(&aliases, TAKE(*file));
    return aliases;
}

static struct term next_term(char **rest)
{
    char *value = strsep(rest, ",");
    value += strspn(value, " ");
    const char *key = strsep(&value, "=");
    return (struct term){key, value};
}

/* A term without a value is a flag. */
static struct error *term_number(struct term term, uint64_t *number)
{
    const char *text = term.value ? term.value : "1";
    if (!event_number_parse(text, number))
        return error_new("%s takes a number, such as 12 or 0xc, not '%s'", term.key, text);
    return NULL;
}

static bool is_common(struct term term)
{
    return !strcmp(term.key, "name") || !strcmp(term.key, "period") || !strcmp(term.key, "freq");
}

static struct error *apply_common(struct term term, struct event *event)
{
    if (!term.value || !*term.value)
        return error_new("%s needs a value, as in %s=1000", term.key, term.key);
    if (strcmp(term.key, "name") == 0) {
        size_t length = strlen(term.value);
        int quoted = length > 2 && term.value[0] == '\'' && term.value[length - 1] == '\'';
        free(event->name);
        event->name = text_format("%.*s", (int)length - 2 * quoted, term.value + quoted);
        return NULL;
    }
    uint64_t number = 0;
    TRY(term_number(term, &number));
    if (!number || number > INT64_MAX)
        return error_new("%s must be above 0 and below 2^63", term.key);
    event->attr.freq = strcmp(term.key, "freq") == 0;
    event->attr.sample_period = number;
    event->has_own_rate = true;
    return NULL;
}

struct error *source_apply_common_terms(const char *terms, struct event *event)
{
    AUTO_FREE char *copy = text_copy(terms);
    for (char *rest = *copy ? copy : NULL; rest;) {
        struct term term = next_term(&rest);
        if (!is_common(term))
            return error_new("it takes the terms period, freq and name, not '%s'", term.key);
        TRY(apply_common(term, event));
    }
    return NULL;
}

static uint64_t *field_called(struct event_variant *variant, const char *name)
{
    if (strcmp(name, "config") == 0)
        return &variant->config;
    if (strcmp(name, "config1") == 0)
        return &variant->config1;
    return strcmp(name, "config2") == 0 ? &variant->config2 : NULL;
}

/* A format reads like "config:0-7,32-35". The value's bits go to those places, the lowest first. */
static struct error *apply_format(struct encoding *encoding, struct term term, char *format)
{
    const char *field_name = strsep(&format, ":");
    uint64_t *field = field_called(&encoding->variant, field_name), value = 0;
    if (!field)
        return error_new("%s goes into %s, which tripline cannot set", term.key, field_name);
    TRY(term_number(term, &value));
    AUTO_VEC cpu_list bits = cpus_parse(format);
    VEC_EACH (bit, &bits) {
        if (*bit >= 64)
            return error_new("%s goes into bit %d of %s, which tripline cannot set", term.key, *bit,
                             field_name);
        uint64_t mask = UINT64_C(1) << *bit;
        *field = value & 1 ? *field | mask : *field & ~mask;
        value >>= 1;
    }
    return value ? error_new("%s=%s does not fit in its %zu bits", term.key, term.value ? term.value : "1",
                             bits.count)
                 : NULL;
}

static struct error *unknown_term(const char *pmu, const char *key)
{
    AUTO_NAMES name_list aliases = aliases_of(pmu);
    AUTO_NAMES name_list terms = sysfs_list(DEVICES "/%s/format", sysfs_root(), pmu);
    VEC_PUSH(&terms, text_copy("config"));
    AUTO_FREE char *events = names_join(&aliases, MAX_NAMED);
    AUTO_FREE char *keys = names_join(&terms, SIZE_MAX);
    return error_coded(NAME_UNKNOWN, "%s has no event or term '%s' (its events: %s; its terms: %s)", pmu, key,
                       aliases.count ? events : "none", keys);
}

static struct error *apply_field(struct encoding *encoding, struct term term)
{
    uint64_t *field = field_called(&encoding->variant, term.key);
    if (field)
        return term_number(term, field);
    AUTO_FREE char *format = read_file(encoding->pmu, "format", term.key);
    return format ? apply_format(encoding, term, format) : unknown_term(encoding->pmu, term.key);
}

static void read_unit(struct encoding *encoding, const char *alias)
{
    AUTO_FREE char *scale = sysfs_read(DEVICES "/%s/events/%s.scale", sysfs_root(), encoding->pmu, alias);
    AUTO_FREE char *unit = sysfs_read(DEVICES "/%s/events/%s.unit", sysfs_root(), encoding->pmu, alias);
    if (scale && strtod(scale, NULL) > 0)
        encoding->event->scale = strtod(scale, NULL);
    if (unit && !encoding->event->unit)
        encoding->event->unit = text_copy(strcmp(unit, "Joules") == 0 ? "J" : unit);
}

static bool gives_value(const char *terms, const char *key)
{
    AUTO_FREE char *copy = text_copy(terms);
    for (char *rest = copy; rest;) {
        struct term term = next_term(&rest);
        if (term.value && strcmp(term.key, key) == 0)
            return true;
    }
    return false;
}

/* A value of "?" is left for the user to give. An alias's own period is only a hint. */
static struct error *apply_alias(struct encoding *encoding, char *definition, const char *typed)
{
    for (char *rest = definition; rest;) {
        struct term term = next_term(&rest);
        bool is_open = term.value && strcmp(term.value, "?") == 0;
        if (is_open && !gives_value(typed, term.key))
            return error_new("it needs a value for the term %s", term.key);
        if (!is_open && !is_common(term))
            TRY(apply_field(encoding, term));
    }
    return NULL;
}

static void aim_generic(struct event_variant *variant, const struct perf_event_attr *generic, uint32_t type)
{
    bool is_raw = generic->type == PERF_TYPE_RAW;
    variant->type = is_raw ? type : generic->type;
    variant->config = generic->config | (is_raw ? 0 : (uint64_t)type << PERF_PMU_TYPE_SHIFT);
}

static struct error *apply_term(struct encoding *encoding, struct term term, const char *typed)
{
    if (is_common(term))
        return apply_common(term, encoding->event);
    AUTO_FREE char *definition = term.value ? NULL : read_file(encoding->pmu, "events", term.key);
    if (definition) {
        read_unit(encoding, term.key);
        return apply_alias(encoding, definition, typed);
    }
    struct perf_event_attr generic = {0};
    if (term.value || !generic_encode(term.key, &generic) || generic.type == PERF_TYPE_SOFTWARE)
        return apply_field(encoding, term);
    if (generic.type == PERF_TYPE_RAW || has_file(encoding->pmu, "cpus"))
        aim_generic(&encoding->variant, &generic, type_of(encoding->pmu));
    else if (strcmp(encoding->pmu, "cpu") == 0)
        encoding->variant = (struct event_variant){.type = generic.type, .config = generic.config};
    else
        return unknown_term(encoding->pmu, term.key);
    return NULL;
}

static void add_variant(struct event *event, const char *pmu, struct event_variant variant)
{
    AUTO_FREE char *cpus = read_file(pmu, ".", "cpus");
    AUTO_FREE char *mask = cpus ? NULL : read_file(pmu, ".", "cpumask");
    event->is_machine_wide |= mask != NULL;
    if (!event->variants.count)
        event_variant_apply(&variant, &event->attr);
    variant.cpus = cpus_parse(cpus ? cpus : mask);
    if (cpus || mask)
        VEC_PUSH(&event->variants, variant);
}

static struct error *encode_on(const char *pmu, const char *terms, struct event *event)
{
    struct encoding encoding = {.pmu = pmu, .event = event, .variant.type = type_of(pmu)};
    AUTO_FREE char *copy = text_copy(terms);
    for (char *rest = *copy ? copy : NULL; rest;)
        TRY(apply_term(&encoding, next_term(&rest), terms));
    add_variant(event, pmu, encoding.variant);
    return NULL;
}

static struct error *no_such_pmu(const char *name)
{
    AUTO_NAMES name_list all = sysfs_list(DEVICES, sysfs_root());
    AUTO_FREE char *list = names_join(&all, MAX_NAMED);
    return error_coded(NAME_UNKNOWN, "this machine has no PMU '%s' (it has %s)", name,
                       all.count ? list : "none");
}

struct error *source_encode(const char *pmu, const char *terms, struct event *event)
{
    AUTO_NAMES name_list pmus = pmus_called(pmu);
    if (!pmus.count)
        return no_such_pmu(pmu);
    VEC_EACH (each, &pmus)
        TRY(encode_on(*each, terms, event));
    return NULL;
}

struct error *source_encode_alias(const char *alias, struct event *event)
{
    AUTO_NAMES name_list all = sysfs_list(DEVICES, sysfs_root());
    const char *found = NULL;
    VEC_EACH (pmu, &all) {
        AUTO_FREE char *definition = strchr(alias, '.') ? NULL : read_file(*pmu, "events", alias);
        if (!definition)
            continue;
        if (found && (!event->variants.count || event->is_machine_wide != has_file(*pmu, "cpumask")))
            return error_new("several PMUs have it; write %s/%s/ or %s/%s/", found, alias, *pmu, alias);
        found = *pmu;
        TRY(encode_on(found, alias, event));
    }
    return found ? NULL : error_coded(NAME_UNKNOWN, "no PMU has it");
}

void source_place(struct event *event, bool is_generic)
{
    const struct perf_event_attr attr = event->attr;
    if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT)
        return;
    is_generic |= attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
    AUTO_NAMES name_list all = sysfs_list(DEVICES, sysfs_root());
    VEC_EACH (pmu, &all) {
        if (is_generic ? !has_file(*pmu, "cpus") : type_of(*pmu) != attr.type)
            continue;
        struct event_variant variant = {.type = attr.type,
                                        .config = attr.config,
                                        .config1 = attr.config1,
                                        .config2 = attr.config2,
                                        .precise_ip = attr.precise_ip};
        if (is_generic)
            aim_generic(&variant, &attr, type_of(*pmu));
        add_variant(event, *pmu, variant);
    }
}

void source_list(known_names *names)
{
    AUTO_NAMES name_list all = sysfs_list(DEVICES, sysfs_root());
    VEC_EACH (pmu, &all) {
        AUTO_NAMES name_list aliases = aliases_of(*pmu);
        VEC_EACH (alias, &aliases) {
            AUTO_FREE char *name = text_format("%s/%s/", *pmu, *alias);
            AUTO_FREE char *definition = read_file(*pmu, "events", *alias);
            known_names_add(names, name, "pmu", definition);
        }
    }
}
