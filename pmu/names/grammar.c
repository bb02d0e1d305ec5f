/* The grammar of -e, which is perf's:
 *
 *     list   item,item...
 *     item   event  or  {event,event...}:modifiers
 *     event  name:modifiers  or  name/terms/modifiers  or  pmu/terms/modifiers
 */
#include "pmu/inventory.h"
#include "pmu/names/names.h"

#include <ctype.h>

#define MODIFIERS "ukhpPGHIDeSW"
/* The others mean something else to libpfm4, or may be unit masks. */
#define VENDOR_MODIFIERS "ukhpP"
#define BREAKPOINT "mem:"

/* One event's text, taken apart. */
struct spelling {
    char *name;
    const char *terms; /* or NULL */
    const char *tail;  /* the modifiers after the terms */
};

static bool is_breakpoint(const char *text)
{
    return strncmp(text, BREAKPOINT, strlen(BREAKPOINT)) == 0;
}

/* In a breakpoint, a slash before a digit gives its length. */
static size_t name_length(const char *text)
{
    size_t length = strcspn(text, "/,{}");
    if (is_breakpoint(text) && text[length] == '/' && isdigit((unsigned char)text[length + 1]))
        length += 1 + strcspn(text + length + 1, "/,{}");
    return length;
}

static size_t event_length(const char *text)
{
    size_t length = name_length(text);
    const char *closing = text[length] == '/' ? strchr(text + length + 1, '/') : NULL;
    if (closing)
        length = (size_t)(closing - text);
    return length + strcspn(text + length, ",{}");
}

/* Cuts `text` up. */
static struct error *take_apart(char *text, struct spelling *spelling)
{
    *spelling = (struct spelling){.name = text, .tail = ""};
    char *rest = text + name_length(text);
    if (!*rest)
        return NULL;
    *rest++ = '\0';
    spelling->terms = strsep(&rest, "/");
    if (!rest)
        return error_new("the closing slash is missing, as in msr/tsc/");
    spelling->tail = rest + (*rest == ':');
    return NULL;
}

/* The length of the name without the runs of these letters that follow it after colons. */
static size_t without_modifiers(const char *name, const char *letters)
{
    size_t length = strlen(name), least = is_breakpoint(name) ? strlen(BREAKPOINT) : 1;
    for (const char *colon; (colon = memrchr(name, ':', length));) {
        size_t at = (size_t)(colon - name), run = strspn(colon + 1, letters);
        if (at < least || colon[-1] == ':' || !run || at + 1 + run != length)
            break;
        length = at;
    }
    return length;
}

static struct error *apply_modifiers(const char *letters, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    unsigned precision = 0;
    for (const char *letter = letters; *letter; letter++) {
        if (*letter != ':' && (!strchr(MODIFIERS, *letter) || strchr("SW", *letter)))
            return error_new("there is no modifier %c; there are u, k, h, p, P, G, H, I, D and e", *letter);
        precision += *letter == 'p';
    }
    if (precision > MAX_PRECISION)
        return error_new("the most precise is :ppp");
    if (strpbrk(letters, "ukh")) {
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle |= strchr(letters, 'I') != NULL;
    attr->pinned |= strchr(letters, 'D') != NULL;
    attr->exclusive |= strchr(letters, 'e') != NULL;
    event->is_most_precise |= strchr(letters, 'P') != NULL;
    if (precision)
        attr->precise_ip = precision & MAX_PRECISION;
    VEC_EACH (variant, &event->variants)
        variant->precise_ip = attr->precise_ip;
    return NULL;
}

static bool may_be_tracepoint(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon != name && colon[1] && !strchr(colon + 1, ':');
}

/* libpfm4 goes last, as it is slow to start; but it has the better complaint about a name that it half knows.
 */
static struct error *encode_other(const char *bare, const char *for_vendor, struct event *event,
                                  bool *by_vendor)
{
    AUTO_ERROR struct error *first =
        may_be_tracepoint(bare) ? tracepoint_encode(bare, event) : source_encode_alias(bare, event);
    if (!first || !first->code)
        return TAKE(first);
    AUTO_ERROR struct error *second = vendor_encode(for_vendor, event);
    *by_vendor = true;
    if (!second)
        source_place(event, false);
    if (!second || second->code != NAME_UNKNOWN)
        return TAKE(second);
    if (may_be_tracepoint(bare) && !isupper((unsigned char)*bare))
        return TAKE(first);
    return error_coded(NAME_UNKNOWN, "%s", "");
}

/* Sets `used` to how much of the name was not modifiers. */
static struct error *encode_name(const char *name, struct event *event, size_t *used)
{
    *used = without_modifiers(name, MODIFIERS);
    AUTO_FREE char *bare = text_format("%.*s", (int)*used, name);
    if (is_breakpoint(bare))
        return breakpoint_encode(bare + strlen(BREAKPOINT), event);
    if (generic_encode(bare, &event->attr)) {
        source_place(event, true);
        return NULL;
    }
    AUTO_FREE char *first_word = text_format("%.*s", (int)strcspn(name, ":"), name);
    const char *rest = name + strlen(first_word);
    if (generic_encode(first_word, &(struct perf_event_attr){0}) && !strchr(rest, '='))
        return rest[1] ? apply_modifiers(rest, event) ?: error_new("it has an empty modifier")
                       : error_new("it ends in a colon");
    AUTO_FREE char *for_vendor = text_format("%.*s", (int)without_modifiers(name, VENDOR_MODIFIERS), name);
    bool by_vendor = false;
    TRY(encode_other(bare, for_vendor, event, &by_vendor));
    if (by_vendor)
        *used = strlen(for_vendor);
    return NULL;
}

static bool happens_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
            attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

static struct error *encode(const char *text, const char *group_modifiers, struct event *event)
{
    AUTO_FREE char *copy = text_copy(text);
    struct spelling spelling;
    TRY(take_apart(copy, &spelling));
    size_t used = strlen(spelling.name);
    bool is_pmu = spelling.terms && source_exists(spelling.name);
    struct error *error = is_pmu ? source_encode(spelling.name, spelling.terms, event)
                                 : encode_name(spelling.name, event, &used);
    if (error && !*error->message && spelling.terms) {
        error_free(error);
        return source_encode(spelling.name, spelling.terms, event);
    }
    TRY(error);
    if (spelling.terms && !is_pmu)
        TRY(source_apply_common_terms(spelling.terms, event));
    event->is_kernel_only |= happens_in_kernel(&event->attr);
    if (event_is_clock(event) && !event->unit)
        event->unit = text_copy("ns");
    AUTO_FREE char *modifiers = text_format("%s%s%s", spelling.name + used, spelling.tail, group_modifiers);
    return apply_modifiers(modifiers, event);
}

struct error *event_parse(const char *text, const char *group_modifiers, struct event *event)
{
    bool has_modifiers = text[without_modifiers(text, MODIFIERS)] || (*text && text[strlen(text) - 1] == '/');
    *event = (struct event){
        .name = text_format("%s%s%s", text, *group_modifiers && !has_modifiers ? ":" : "", group_modifiers),
        .attr.size = sizeof event->attr,
        .scale = 1};
    struct error *error = encode(text, group_modifiers, event);
    if (error)
        event_free(event);
    return error;
}

static const struct event *find_event(const event_vec *events, const char *name)
{
    VEC_EACH (event, events)
        if (strcmp(event->name, name) == 0)
            return event;
    return NULL;
}

/* Sessions know events by name, so one that is in two groups gets a number. */
static void add_event(event_vec *events, struct event event)
{
    const struct event *known = find_event(events, event.name);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): both began as zeroes
    if (known && !event.group && memcmp(&known->attr, &event.attr, sizeof event.attr) == 0 &&
        strcmp(known->variable ? known->variable : "", event.variable ? event.variable : "") == 0) {
        event_free(&event);
        return;
    }
    AUTO_FREE char *plain = text_copy(event.name);
    size_t length = strlen(plain);
    unsigned number = 2;
    VEC_EACH (other, events)
        number += strncmp(other->name, plain, length) == 0 && other->name[length] == '#';
    for (; find_event(events, event.name); number++) {
        free(event.name);
        event.name = text_format("%s#%u", plain, number);
    }
    VEC_PUSH(events, event);
}

static struct error *refuse(const char *text, const struct error *cause)
{
    AUTO_FREE char *advice = inventory_advise(text);
    if (!*cause->message)
        return error_new("unknown event '%s'; %s", text, advice);
    return error_new("cannot use the event '%s': %s; %s", text, cause->message, advice);
}

static struct error *expand(const char *text, name_list *texts)
{
    size_t length = without_modifiers(text, MODIFIERS);
    if (length > name_length(text))
        length = name_length(text);
    AUTO_FREE char *pattern = text_format("%.*s", (int)length, text);
    if (!may_be_tracepoint(pattern) || is_breakpoint(text) || !strpbrk(pattern, "*?[")) {
        VEC_PUSH(texts, text_copy(text));
        return NULL;
    }
    AUTO_NAMES name_list names = {0};
    TRY(tracepoint_match(pattern, &names));
    VEC_EACH (name, &names)
        VEC_PUSH(texts, text_format("%s%s", *name, text + length));
    return names.count ? NULL : error_new("no tracepoint matches it");
}

/* `named` counts repeated ones too, as they take as long. */
static struct error *add_events(event_vec *events, const name_list *members, const char *modifiers,
                                unsigned group, size_t *named)
{
    AUTO_NAMES name_list texts = {0};
    VEC_EACH (member, members) {
        AUTO_ERROR struct error *error = expand(*member, &texts);
        if (error)
            return refuse(*member, error);
        if (*named + texts.count > EVENTS_MAX)
            return error_new("-e names more than %d events; name fewer", EVENTS_MAX);
    }
    *named += texts.count;
    VEC_EACH (text, &texts) {
        struct event event;
        AUTO_ERROR struct error *error = event_parse(*text, modifiers, &event);
        if (error)
            return refuse(*text, error);
        event.group = group;
        /* The kernel takes these from a group's leader only. */
        if (group && text != texts.items)
            event.attr.pinned = event.attr.exclusive = false;
        add_event(events, event);
    }
    return NULL;
}

static char *take_text(const char **at, size_t length)
{
    const char *start = *at;
    *at += length;
    while (length && start[length - 1] == ' ')
        length--;
    return text_format("%.*s", (int)length, start);
}

static struct error *take_member(const char **at, name_list *members)
{
    *at += strspn(*at, " ");
    if (**at == '{')
        return error_new("has a group within a group");
    if (!event_length(*at))
        return error_new("has an empty name");
    VEC_PUSH(members, take_text(at, event_length(*at)));
    return NULL;
}

static struct error *take_group(const char **at, name_list *members, char **modifiers)
{
    do {
        ++*at;
        TRY(take_member(at, members));
    } while (**at == ',');
    if (**at != '}')
        return error_new("lacks a closing brace");
    *at += (*at)[1] == ':' ? 2 : 1;
    *modifiers = take_text(at, strcspn(*at, ",{}"));
    return NULL;
}

struct error *events_parse(const char *list, event_vec *events)
{
    size_t named = events->count;
    for (const char *at = list;; at++) {
        AUTO_NAMES name_list members = {0};
        AUTO_FREE char *modifiers = NULL;
        at += strspn(at, " ");
        AUTO_ERROR struct error *fault =
            *at == '{' ? take_group(&at, &members, &modifiers) : take_member(&at, &members);
        if (fault || (*at && *at != ','))
            return error_new("the event list '%s' %s; write it as in cpu-clock,{page-faults,cs}", list,
                             fault ? fault->message : "has a stray brace");
        TRY(add_events(events, &members, modifiers ? modifiers : "",
                       modifiers ? (unsigned)events->count + 1 : 0, &named));
        if (!*at)
            return NULL;
    }
}
