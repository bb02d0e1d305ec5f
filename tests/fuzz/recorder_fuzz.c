/* The input is a script of what the kernel and the controller tell the recorder, in any order. Their form is
 * sound; what the target decides is not: addresses, registers, stacks, names and counts. */
#include "base/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tracer/recorder.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>

/* Small, and always there. */
#define PROGRAM "/bin/true"
#define ROOT 5000000 /* above any real pid */
#define BIAS UINT64_C(0x7000000000)
#define CHAIN_MAX 8
/* These are slow, so an input must begin with one of them to get it; and after the first, few do. */
#define WITH_STORE 'S'
#define WITH_KERNEL 'K'
#define FIRST_SLOW_RUNS 10
#define RUNS_PER_SLOW_RUN 100

struct script {
    struct cursor bytes;
    struct recorder *recorder;
    bool has_kernel, has_edges;
    uint64_t start_ns, now_ns;
    uint64_t samples, calls; /* that the session should have */
};

static struct {
    int fd;
    struct file_id id;
    char *path;
} program;

static uint8_t take_byte(struct script *script)
{
    return cursor_u8(&script->bytes);
}

static pid_t take_id(struct script *script)
{
    return ROOT + take_byte(script) % 4;
}

/* Mostly in the program, or in a second load of it. */
static run_addr take_address(struct script *script)
{
    uint8_t kind = take_byte(script);
    return RUN_ADDR(kind >= 0xf0 ? cursor_u64(&script->bytes)
                                 : BIAS + ((uint64_t)(kind % 2) << 21) + cursor_u16(&script->bytes));
}

static struct record_chain take_chain(struct script *script, run_addr items[CHAIN_MAX])
{
    struct record_chain chain = {items, take_byte(script) % CHAIN_MAX};
    for (size_t i = 0; i < chain.count; i++)
        items[i] = take_address(script);
    return chain;
}

static void send_sample(struct script *script, struct record *record)
{
    run_addr kernel[CHAIN_MAX], user[CHAIN_MAX], words[CHAIN_MAX];
    uint8_t flags = take_byte(script);
    struct record_sample *sample = &record->sample;
    *sample = (struct record_sample){.ip = take_address(script), .period = 1000};
    sample->in_kernel = script->has_kernel && flags & 1;
    if (sample->in_kernel)
        sample->stack.kernel = take_chain(script, kernel);
    if (flags & 2)
        sample->stack.user = take_chain(script, user);
    sample->stack.has_user_mode = !(flags & 4);
    if (sample->stack.has_user_mode) {
        run_addr sp = take_address(script);
        registers_set(&sample->stack.registers, DWARF_RETURN_ADDRESS, sample->ip.value);
        registers_set(&sample->stack.registers, DWARF_STACK_POINTER, sp.value);
        registers_set(&sample->stack.registers, DWARF_FRAME_POINTER, sp.value + (flags & 0xf8));
        sample->stack.size = take_chain(script, words).count * (uint32_t)sizeof *words;
        sample->stack.bytes = (const uint8_t *)words;
    }
    script->samples += record->type == RECORD_SAMPLE;
    recorder_accept_record(script->recorder, record);
}

static struct record_mapping take_mapping(struct script *script)
{
    const char *const paths[] = {program.path, "//anon", "[vdso]", "/memfd:code (deleted)",
                                 "/nonexistent/a.so"};
    size_t kind = take_byte(script) % COUNT_OF(paths);
    struct record_mapping mapping = {.start = RUN_ADDR(page_floor(take_address(script).value)),
                                     .path = paths[kind]};
    mapping.end = run_plus(mapping.start, take_byte(script) * (uint64_t)PAGE_BYTES);
    mapping.offset = FILE_OFFSET(take_byte(script) * (uint64_t)PAGE_BYTES);
    mapping.file = kind == 0 ? program.id : (struct file_id){.inode = kind > 2 ? kind : 0};
    return mapping;
}

static void send_record(struct script *script, enum record_type type)
{
    struct record record = {.type = type, .time_ns = script->now_ns, .pid = take_id(script)};
    record.tid = record.writer = take_id(script);
    if (record_has_stack(&record)) {
        send_sample(script, &record);
        return;
    }
    if (type == RECORD_MAPPING || type == RECORD_DATA_MAPPING) {
        record.mapping = take_mapping(script);
    } else if (type == RECORD_FORK) {
        record.parent.pid = take_id(script);
        record.parent.tid = take_id(script);
    } else if (type == RECORD_EXEC || type == RECORD_RENAME) {
        cursor_read(&script->bytes, record.name, take_byte(script) % sizeof record.name);
    }
    recorder_accept_record(script->recorder, &record);
}

static void send(struct script *script, enum message_type type, const void *body, size_t size,
                 const void *tail, size_t tail_size)
{
    size_t whole = (size + tail_size + 15) / 8 * 8;
    AUTO_FREE struct message *message = alloc_zeroed(whole, 1);
    memcpy(message, body, size);
    memcpy((char *)message + size, tail, tail_size);
    *message = (struct message){.size = (uint32_t)whole, .type = type, .time_ns = script->now_ns};
    recorder_accept(script->recorder, message);
}

#define SEND(type, kind, member, tail, tail_size, ...) \
    send(script, type, &(struct kind){__VA_ARGS__}, offsetof(struct kind, member), tail, tail_size)

static int64_t take_calls(struct script *script)
{
    uint8_t small = take_byte(script);
    return small == UINT8_MAX ? (int64_t)cursor_u64(&script->bytes) : small - 1;
}

static void send_calls(struct script *script, uint32_t serial, pid_t pid, elf_addr entry)
{
    int64_t calls = take_calls(script);
    uint8_t flags = script->has_edges ? take_byte(script) : 0;
    bool is_possible = calls > -(INT64_C(1) << 44) && calls < INT64_C(1) << 44;
    script->calls += is_possible && (flags & 3) != 3 ? (uint64_t)calls : 0;
    if (!(flags & 1)) {
        const struct count_change change = {1, entry, calls};
        SEND(MESSAGE_COUNTS, message_counts, changes, &change, sizeof change, .thread = serial, .count = 1);
        return;
    }
    struct edge_change change = {
        .binary = 1, .caller_binary = flags >> 2 & 1, .entry = entry, .calls = calls};
    change.back = run_to_elf(take_address(script), change.caller_binary ? BIAS : 0);
    change.tail = ELF_ADDR(flags & 2 ? cursor_u16(&script->bytes) + 1U : 0);
    SEND(MESSAGE_EDGES, message_edges, changes, &change, sizeof change, .thread = serial, .pid = pid,
         .count = 1);
}

static void send_message(struct script *script, unsigned kind)
{
    pid_t pid = take_id(script), other = take_id(script);
    uint8_t small = take_byte(script);
    uint32_t serial = 1U + small % 4;
    elf_addr entry = ELF_ADDR(cursor_u16(&script->bytes));
    const struct stub_span spans[] = {{0, true, small & 0x18, entry}, {8, false, 0, entry}};
    switch (kind) {
    case 0:
        SEND(MESSAGE_THREAD, message_thread, command, "app", 4, .serial = serial, .pid = pid, .tid = other,
             .origin = (enum thread_origin)(small / 4 % (THREAD_SHARED + 1)), .parent_pid = take_id(script));
        break;
    case 1:
        send(script, MESSAGE_THREAD_EXIT, &(struct message_thread_exit){.serial = serial},
             sizeof(struct message_thread_exit), "", 0);
        break;
    case 2:
        send(script, MESSAGE_MODULE,
             &(struct message_module){.binary = 1, .pid = pid, .bias = BIAS + ((uint64_t)(small % 2) << 21)},
             sizeof(struct message_module), "", 0);
        break;
    case 3:
        SEND(MESSAGE_STUB, message_stub, spans, spans, sizeof spans, .pid = pid, .binary = small % 2,
             .entry = entry, .start = take_address(script), .size = 16, .count = small % 2 * 2U);
        break;
    case 4:
        SEND(MESSAGE_UNWATCHED, message_unwatched, why, "it left", 8, .pid = pid);
        break;
    default:
        send_calls(script, serial, pid, entry);
    }
}

static void play(struct script *script)
{
    enum {
        RECORDS = RECORD_RESUMED + 1,
        MESSAGES = 6
    };
    SEND(MESSAGE_BINARY, message_binary, path, program.path, strlen(program.path), .serial = 1, .pid = ROOT,
         .fd = program.fd, .file = program.id);
    for (uint64_t step = 0; cursor_left(&script->bytes); step++) {
        unsigned byte = take_byte(script), kind = byte % (RECORDS + MESSAGES + 1);
        script->now_ns = script->start_ns + step + byte / 32;
        if (kind < RECORDS)
            send_record(script, (enum record_type)kind);
        else if (kind < RECORDS + MESSAGES)
            send_message(script, kind - RECORDS);
        else
            REQUIRE(!recorder_commit(script->recorder, script->start_ns + step));
    }
}

static void check_stored(const char *path, const struct script *script)
{
    sqlite3 *db = NULL;
    sqlite3_stmt *query = NULL;
    sqlite3_open(path, &db);
    sqlite3_prepare_v2(db, "SELECT count(*), (SELECT sum(calls) FROM profile) FROM samples", -1, &query,
                       NULL);
    REQUIRE(sqlite3_step(query) == SQLITE_ROW && (uint64_t)sqlite3_column_int64(query, 0) == script->samples);
    sqlite3_finalize(query);
    sqlite3_close(db);
}

static void record(struct script *script, struct store *store)
{
    uint8_t flags = take_byte(script);
    const struct recorder_options options = {.counting = COUNTING_LAZY,
                                             .edges = script->has_edges = flags & 1,
                                             .sample = true,
                                             .children = true,
                                             .stacks = flags & 2 ? STACKS_NONE : STACKS_DWARF};
    REQUIRE(!recorder_create(&options, &script->recorder));
    REQUIRE(!recorder_begin(script->recorder, store, ROOT, "app", true, getpid()));
    script->now_ns = script->start_ns = clock_now_ns() - NS_PER_SECOND;
    recorder_open_window(script->recorder, script->start_ns);
    play(script);
    struct recorder_totals totals;
    REQUIRE(!recorder_finish(script->recorder, &(struct session_end){0}, &totals));
    REQUIRE(totals.samples == script->samples && totals.calls == script->calls);
    recorder_free(script->recorder);
}

static void record_in_file(struct script *script)
{
    char folder[] = "/tmp/tripline-fuzz-XXXXXX";
    REQUIRE(mkdtemp(folder));
    AUTO_FREE char *path = text_format("%s/fuzz.db", folder);
    struct store *store = NULL;
    REQUIRE(!store_open(path, STORE_CREATE, &store));
    record(script, store);
    store_close(store);
    check_stored(path, script);
    REQUIRE(unlink(path) == 0 && rmdir(folder) == 0);
}

static uint8_t take_way(struct script *script)
{
    static uint64_t runs, slow_runs;
    uint8_t way = take_byte(script);
    if (slow_runs >= FIRST_SLOW_RUNS + ++runs / RUNS_PER_SLOW_RUN)
        return 0;
    slow_runs += way == WITH_STORE || way == WITH_KERNEL;
    return way;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!program.path) {
        struct stat status;
        program.path = realpath(PROGRAM, NULL);
        program.fd = open(PROGRAM, O_RDONLY | O_CLOEXEC);
        REQUIRE(fstat(program.fd, &status) == 0 && setenv("TRIPLINE_SAMPLER", "timer", 1) == 0);
        program.id = (struct file_id){status.st_dev, status.st_ino};
    }
    struct script script = {.bytes = cursor_over(data, size)};
    uint8_t way = take_way(&script);
    script.has_kernel = way == WITH_KERNEL;
    if (way == WITH_STORE)
        record_in_file(&script);
    else
        record(&script, NULL);
    return 0;
}
