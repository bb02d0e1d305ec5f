/* Reads a list of events against a made-up /sys. The input's lines are the list, and then the format of a
 * term, the definition of an alias and the CPUs of the PMU "odd". */
#include "base/map.h"
#include "pmu/inventory.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <inttypes.h>
#include <sys/stat.h>

#define DEVICES "bus/event_source/devices/"

static char root[] = "/tmp/tripline-fuzz-XXXXXX";

/* The real one opens events to see which work, and that takes a thousand times as long as the rest. */
char *inventory_advise(const char *typed)
{
    return text_copy(typed);
}

static void write_file(const char *name, const char *text)
{
    AUTO_FREE char *path = text_format("%s/%s", root, name);
    for (char *slash = path + strlen(root) + 1; access(path, F_OK) && (slash = strchr(slash, '/'));
         *slash++ = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    unlink(path); /* which is quicker than truncating it */
    AUTO_FCLOSE FILE *file = fopen(path, "we");
    REQUIRE(file && fprintf(file, "%s\n", text ? text : "") > 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_tree(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_tree(void)
{
    static const char *const files[][2] = {
        {DEVICES "cpu_core/type", "4"},
        {DEVICES "cpu_core/cpus", "0-3"},
        {DEVICES "cpu_core/format/event", "config:0-7,32-35"},
        {DEVICES "cpu_core/format/umask", "config:8-15"},
        {DEVICES "cpu_core/events/loads", "event=0xcd,umask=?"},
        {DEVICES "odd/type", "10"},
        {DEVICES "odd/events/alias.scale", "0.5"},
        {DEVICES "odd/events/alias.unit", "Joules"},
        {DEVICES "box_0/type", "30"},
        {DEVICES "box_0/cpumask", "0"},
        {DEVICES "box_0/events/alias", "config=1"},
        {"kernel/tracing/events/sched/sched_switch/id", "316"},
        {"kernel/tracing/events/syscalls/sys_enter_read/id", "700"},
    };
    REQUIRE(mkdtemp(root) && !atexit(remove_tree));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_file(files[i][0], files[i][1]);
    setenv("TRIPLINE_SYSFS", root, 1);
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
}

static void check_list(const char *list)
{
    CLEANUP(events_free) event_vec events = {0};
    AUTO_ERROR struct error *error = events_parse(list, &events);
    REQUIRE(error ? *error->message != '\0' : events.count && events.count <= EVENTS_MAX);
    for (size_t i = 0; i < events.count; i++) {
        const struct event *event = &events.items[i];
        REQUIRE(*event->name && event->scale > 0 && (!event->has_own_rate || event->attr.sample_period));
        for (size_t j = 0; j < i; j++) {
            REQUIRE(strcmp(events.items[j].name, event->name) != 0);
            REQUIRE(!event->group || events.items[j].group != event->group ||
                    j + events_group_size(&events, j) > i);
        }
    }
}

/* The kernel's grammar, with its bits ascending; 0 for any other text. */
static uint64_t mask_of(const char *format)
{
    uint64_t mask = 0;
    const char *at = format && strncmp(format, "config:", 7) == 0 ? format + 6 : "?";
    while ((*at == ',' || (!mask && *at == ':')) && at[1] >= '0' && at[1] <= '9') {
        char *end = NULL;
        uint64_t low = strtoull(at + 1, &end, 10),
                 high = *end == '-' && end[1] >= '0' && end[1] <= '9' ? strtoull(end + 1, &end, 10) : low;
        if (low > high || high > 63 || mask >> low)
            return 0;
        mask |= (UINT64_MAX << low) & (UINT64_MAX >> (63 - high));
        at = end;
    }
    return *at ? 0 : mask;
}

/* A value that is taken is there whole, wherever the format has put it. */
static void check_term(const char *format, uint64_t value)
{
    AUTO_FREE char *text = text_format("odd/term=%" PRIu64 "/", value);
    CLEANUP(event_free) struct event event = {0};
    AUTO_ERROR struct error *error = event_parse(text, "", &event);
    uint64_t mask = mask_of(format), found = 0;
    unsigned width = 0;
    for (unsigned bit = 0; bit < 64; bit++)
        if (mask >> bit & 1)
            found |= (event.attr.config >> bit & 1) << width++;
    if (mask)
        REQUIRE(width < 64 && value >> width ? error != NULL
                                             : !error && found == value && !(event.attr.config & ~mask));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_tree;
    if (!has_tree)
        make_tree();
    has_tree = true;
    AUTO_FREE char *text = fuzz_text(data, size);
    char *rest = text;
    const char *list = strsep(&rest, "\n"), *format = strsep(&rest, "\n");
    write_file(DEVICES "odd/format/term", format);
    write_file(DEVICES "odd/events/alias", strsep(&rest, "\n"));
    write_file(DEVICES "odd/cpus", strsep(&rest, "\n"));
    check_list(list);
    uint64_t hash = hash_bytes(0, data, size);
    check_term(format, hash >> hash % 64);
    return 0;
}
