#include "tracer/front/symbols.h"

#include "base/proc.h"
#include "tracer/front/filetime.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* kallsyms gives no sizes, and what follows the last function of a kernel module is not that function. */
#define MAX_KERNEL_FUNCTION_BYTES (UINT64_C(256) * 1024)
#define MAX_LINE_BYTES 4096
#define STAMP_SLACK_NS ((int64_t)(20 * NS_PER_MS))

static size_t first_ending_after(const struct symbols *symbols, run_addr address)
{
    return VEC_PARTITION_POINT(&symbols->all, symbol, symbol->end.value <= address.value);
}

const struct symbol *symbols_find(const struct symbols *symbols, run_addr address)
{
    size_t index = first_ending_after(symbols, address);
    if (index == symbols->all.count || symbols->all.items[index].start.value > address.value)
        return NULL;
    return &symbols->all.items[index];
}

void symbols_free(struct symbols *symbols)
{
    VEC_EACH (symbol, &symbols->all)
        free(symbol->name);
    VEC_FREE(&symbols->all);
    symbols->bytes_read = 0;
}

/* Of aliases, the one with the fewest leading underscores comes last, and so gets the addresses. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start.value != b->start.value)
        return COMPARE(a->start.value, b->start.value);
    int order = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
    return order ? order : strcmp(a->name, b->name);
}

/* Quicker than strtoull(), for a hundred thousand lines. */
static uint64_t take_address(char **text)
{
    uint64_t address = 0;
    for (char digit; (digit = **text) > ' '; (*text)++)
        address = address << 4 | (uint64_t)((digit & 15) + (digit > '9' ? 9 : 0));
    return address;
}

/* The padding and the type check in front of each function have symbols of their own. */
static bool is_preamble(const char *name)
{
    return strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0;
}

/* The kernel's own come in order already. */
static void sort_symbols(struct symbols *symbols)
{
    struct symbol *all = symbols->all.items;
    for (size_t i = 1; i < symbols->all.count; i++) {
        if (all[i].start.value < all[i - 1].start.value) {
            VEC_SORT(&symbols->all, compare_symbols);
            return;
        }
        for (size_t at = i; at && compare_symbols(&all[at - 1], &all[at]) > 0; at--) {
            struct symbol alias = all[at];
            all[at] = all[at - 1];
            all[at - 1] = alias;
        }
    }
}

void symbols_read_kernel(struct symbols *symbols, FILE *file)
{
    for (char line[MAX_LINE_BYTES]; fgets_unlocked(line, sizeof line, file);) {
        char *at = line;
        uint64_t start = take_address(&at);
        if (!start || at[0] != ' ' || !at[1] || !strchr("tTwW", at[1]) || at[2] != ' ' || is_preamble(at + 3))
            continue;
        at[3 + strcspn(at + 3, "\t\n")] = '\0';
        VEC_PUSH(&symbols->all, (struct symbol){.start = RUN_ADDR(start), .name = text_copy(at + 3)});
    }
    sort_symbols(symbols);
    for (size_t i = 0; i < symbols->all.count; i++) {
        struct symbol *symbol = &symbols->all.items[i];
        uint64_t room =
            (i + 1 < symbols->all.count ? symbol[1].start.value : UINT64_MAX) - symbol->start.value;
        symbol->end =
            run_plus(symbol->start, room < MAX_KERNEL_FUNCTION_BYTES ? room : MAX_KERNEL_FUNCTION_BYTES);
    }
}

static void add_perf_map_line(struct symbols *symbols, char *line)
{
    char *at = NULL;
    run_addr start = RUN_ADDR(strtoull(line, &at, 16));
    run_addr end = run_plus(start, strtoull(at, &at, 16));
    if (end.value <= start.value || *at != ' ')
        return;
    at += strspn(at, " ");
    at[strcspn(at, "\r\n")] = '\0';
    if (!*at)
        return;
    size_t index = first_ending_after(symbols, start);
    while (index < symbols->all.count && symbols->all.items[index].start.value < end.value) {
        free(symbols->all.items[index].name);
        VEC_REMOVE(&symbols->all, index);
    }
    VEC_INSERT(&symbols->all, index, (struct symbol){.start = start, .end = end, .name = text_copy(at)});
}

/* Cuts a long line short. Returns how many bytes the whole of it has, or 0 if it is still being written. */
static off_t read_whole_line(FILE *file, char line[MAX_LINE_BYTES])
{
    off_t size = 0;
    for (int c; (c = getc_unlocked(file)) != EOF && c != '\0';) {
        if (size < MAX_LINE_BYTES - 1) {
            line[size] = (char)c;
            line[size + 1] = '\0';
        }
        size++;
        if (c == '\n')
            return size;
    }
    return 0;
}

void symbols_read_perf_map(struct symbols *symbols, FILE *file)
{
    if (fseeko(file, 0, SEEK_END) == 0 && ftello(file) < symbols->bytes_read)
        symbols_free(symbols); /* it was begun again */
    if (fseeko(file, symbols->bytes_read, SEEK_SET) != 0)
        return;
    char line[MAX_LINE_BYTES];
    for (off_t size; (size = read_whole_line(file, line)); symbols->bytes_read += size)
        add_perf_map_line(symbols, line);
}

/* The id that the process knows itself by, in its own pid namespace. */
static long innermost_pid(const char *status, pid_t pid)
{
    static const char label[] = "\nNSpid:";
    char *at = strstr(status, label);
    long innermost = pid;
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
        innermost = strtol(at, &at, 10);
    return innermost;
}

/* Anyone can put anything in /tmp, so this looks before it opens. */
static FILE *open_if_trusted(const char *path, uid_t owner, uint64_t born_ns)
{
    AUTO_CLOSE int handle = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    if ((status.st_uid != owner && status.st_uid != 0) ||
        (born_ns && filetime_ns(status.st_mtim) < (int64_t)born_ns - STAMP_SLACK_NS))
        return NULL;
    AUTO_FREE char *again = text_format("/proc/self/fd/%d", handle);
    return fopen(again, "re");
}

FILE *perf_map_open(pid_t pid, uint64_t born_ns)
{
    pid_t tid = proc_live_thread(pid);
    AUTO_FREE char *status = tid ? proc_read(tid, "status", NULL) : NULL;
    AUTO_FREE char *path =
        status ? text_format("/proc/%d/root/tmp/perf-%ld.map", tid, innermost_pid(status, pid))
               : text_format("/tmp/perf-%d.map", pid);
    return open_if_trusted(path, (uid_t)proc_status_number(status, "Uid", 10, geteuid()), born_ns);
}
