/* What the controller knows of its targets.
 *
 * A thread belongs to a process, which has signal handlers, and a process to a space, which has memory. They
 * differ because a vfork child shares its parent's space, and because exec gives a process a new one. A space
 * has modules: binaries at a load address. A binary is analysed once, whoever maps it. */
#pragma once

#include "patcher/shortcut.h"
#include "tracer/controller.h"
#include "tracer/message.h"
#include "tracer/space/journal.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/user.h>

struct binary {
    uint32_t serial;
    struct file_id file;
    struct stat status; /* to notice that it was rewritten in place */
    int fd;
    struct image *image; /* NULL: not something that we can read */
    bool announced;
    struct bitset chosen; /* the entries that a --where condition has picked */
    site_vec sites;
    bool *has_run;      /* by site: in any process so far */
    struct bitset lost; /* the sites whose patch some process has put other code over */
    struct planner *planner;
    VEC(struct wanted_function) untouchable; /* the functions with probes or hooks that have no site */
    struct source *source;                   /* or NULL */
    struct map charts_sent;                  /* by entry */
};

static inline uint64_t site_key(const struct binary *binary, const struct site *site)
{
    return (uint64_t)binary->serial << 32 | (uint64_t)(site - binary->sites.items) << 1;
}

/* A site that leads to a stub. */
struct patch {
    const struct plan *plan;
    run_addr stub;
    uint32_t size;
    uint32_t slot;
    /* Of a replica. */
    uint32_t passages;  /* where its edges' counters are in a slab */
    uint64_t histogram; /* where that is in the pool */
    bool has_twin;
    run_addr hook_points; /* or 0 */
    bool is_hot;          /* so that it gets shortcuts */
    bool is_paused;       /* its site is restored, for now */
    /* Of a lasting trap: when its hits so far will have been paid for. */
    uint64_t trap_debt_ns;
};

enum site_state {
    SITE_UNTOUCHED,
    SITE_ARMED,
    SITE_RESTORED, /* a thread may have hit its int3 just before */
    SITE_PATCHED,  /* plus the index of its patch */
};

struct shortcuts {
    bool is_banned;
    int64_t calls; /* since the last ones were made */
    size_t patches_read;
    direct_call_vec waiting; /* the calls of those patches' functions whose callee is not hot yet */
    edit_vec made;
};

/* Whether we hear of it before the program changes a module's code. */
enum guard {
    GUARD_NONE,
    GUARD_KEPT,
    GUARD_ENDED, /* for good */
};

struct module {
    struct binary *binary;
    uint64_t bias;
    struct journal_owner owner;
    run_addr code_end;
    uint32_t *states; /* an enum site_state for each of the binary's sites */
    VEC(struct patch) patches;
    struct map detours; /* from the ELF address of an edit that is not at a site to its patch's index */
    struct shortcuts shortcuts;
    enum guard guard;
};

/* Where in a slab, or in the pool, a function's details are gathered. */
struct detail_place {
    uint32_t binary;
    elf_addr entry;
    uint64_t offset;
};

/* Processes that share a pool share its histograms too. They take whole slabs. */
struct histograms {
    VEC(struct detail_place) places;
    struct map by_site;
    uint64_t next, end;  /* the room in the last slab */
    struct map reported; /* by offset */
};

/* The same goes for the counters of hooks, which take the ring of one slab. */
struct hook_tables {
    bool has_slab;
    uint32_t slab;
    VEC(struct hook_change) owners; /* of each table */
    struct map by_site, reported;
};

/* A memfd with a slab of counters for each thread. Processes share it with the children that they fork. */
struct slab_pool {
    int fd;
    unsigned users;
    uint64_t slab_bytes;
    uint32_t slab_count; /* in the file */
    VEC(uint32_t) free_slabs;
    struct histograms histograms;
    struct hook_tables hook_tables;
};

/* A mapping of the pool's first `slab_count` slabs. */
struct window {
    run_addr start;
    uint32_t slab_count;
};

/* How far a ring of hits has been read. */
struct ring_reader {
    uint64_t position, freed; /* in bytes */
    uint64_t last_ns;
    uint64_t dropped[PROBES_MAX];
};

struct counters {
    uint32_t serial; /* of the thread, for the front process; 0: not reported */
    bool has_slab;
    uint32_t slab;
    struct map reported;          /* by slot */
    uint32_t table_bytes;         /* of its edges */
    struct map reported_edges;    /* by key */
    struct map reported_passages; /* by offset */
    struct ring_reader ring;
};

struct slot {
    uint32_t binary;
    elf_addr entry;
    elf_addr tail;        /* if not 0, it counts that function's jumps to here */
    int64_t recent_calls; /* for --max-overhead, or else for shortcuts */
};

enum goal {
    GOAL_RUN,
    GOAL_PARK,  /* stop every thread and keep it so */
    GOAL_LEAVE, /* the same, then put everything back and detach */
};

#define WHY_STRAYS "a thread was still in the code of an earlier recording"

struct space {
    struct controller *controller;
    VEC(struct process *) processes;
    enum goal goal;
    uint64_t goal_since_ns;
    bool examined; /* it has been armed, or it is settled that it will not be */
    bool armed;
    bool followed;   /* it is part of the recording */
    unsigned limits; /* of plans */
    bool attached;   /* its code had run before we armed it */
    struct memory memory;
    struct journal journal;
    VEC(struct module *) modules; /* by address */
    struct slab_pool *pool;
    VEC(struct window) windows;
    VEC(struct slot) slots;
    struct map slot_of_site;
    VEC(struct detail_place) passages; /* the counters of replicas, downwards from the end of a slab */
    struct map passages_of_site;
    struct map interrupted_timings; /* the stack pointers with which signals have found threads timing */
    const char *why_no_hooks;       /* or NULL */
    uint64_t points_used;           /* in bytes */
    bool has_go_replicas;
    bool has_strays;      /* at attach, a thread was in a stub of an earlier recording */
    bool shares_counters; /* the program uses GS, so threads count with a lock in one slab */
    struct counters shared;
    uint64_t judged_cpu_ns; /* for --max-overhead */
};

struct process {
    pid_t pid;
    struct space *space;
    VEC(struct thread *) threads;
    bool followed;
    bool borrows_space; /* a vfork child */
    bool has_net;
    struct kernel_sigaction wanted; /* for SIGTRAP, by the program, while the net stands in */
    uint64_t net_mends;
    uint64_t filters_passed; /* this many seccomp filters are known to allow what we do */
    char *command;
    /* For the timer sampler: what the front process has been told. */
    struct mappings mappings;
    uint64_t mappings_read_ns;
};

/* A handler that has not returned after this many stops has left by longjmp or an exception. */
#define HANDLER_STOPS_FOLLOWED 1000

/* A signal whose handler is followed, to see whether it returns to where it struck. After a fault that was
 * reported at a site, the call would then be counted a second time. */
struct retry {
    unsigned stops_left; /* 0: none */
    run_addr ip, sp;
    uint32_t slot;
    bool is_preemption; /* by Go, which has then failed */
};

/* What a thread was doing when it was last looked at. */
struct glimpse {
    uint64_t looked_ns, turns;
    bool is_blocked;
    uint64_t idle_ns; /* the clock less its time on or waiting for a CPU, when it was last seen blocked */
    uint64_t unreported_ns; /* of its wait */
};

enum mending_stage {
    MENDING_NONE,
    MENDING_DUE,
    MENDING_ENTERED,
};

/* A system call that we have cut short, and are having completed. */
struct mending {
    enum mending_stage stage;
    struct user_regs_struct call; /* with what it has done so far as its result */
    uint64_t wanted;              /* bytes of this turn, or 0 if it is all done again */
};

struct thread {
    pid_t tid;
    struct process *process;
    bool stopped;
    bool parked;
    bool group_stopped; /* by job control, which must outlast us */
    bool in_vfork;      /* it cannot stop until its child is done */
    pid_t waits_for;    /* it stays stopped until we have let go of this thread */
    bool has_registers;
    struct user_regs_struct registers;
    uint64_t gs_base; /* what we set it to, or 0 */
    struct counters counters;
    struct retry retry;
    siginfo_t put_off;           /* a signal that we have sent again, as it first came; see escort.h */
    bool owes_step;              /* the trap of a single step may be pending */
    unsigned missed_preemptions; /* in a row, by Go, because it was in a replica */
    uint64_t mends_at_resume;
    int stat_fd, schedstat_fd; /* its files in /proc, or -1 */
    /* For the timer sampler. */
    bool sample_due;
    int32_t cpu;
    uint64_t cpu_ns, idle_ns; /* at its last sample */
    uint64_t turns;           /* on a CPU, when it was interrupted */
    bool has_slept;           /* since that sample */
    struct glimpse glimpse;
    struct mending mending;
};

/* A new thread whose first stop came before its parent told of it. */
struct foundling {
    pid_t tid;
    uint64_t since_ns;
    bool group_stopped;
};

struct controller {
    const struct controller_options *options;
    int socket; /* or -1 */
    VEC(uint8_t) outbox;
    size_t outbox_sent;
    struct map threads; /* by tid */
    VEC(struct space *) spaces;
    VEC(struct binary *) binaries;
    struct choosing *choosing; /* or NULL */
    VEC(struct foundling) foundlings;
    pid_vec held;     /* threads that wait for another to be let go */
    struct map notes; /* hashes of those already sent */
    pid_t root;       /* the launched command, until it has loaded its libraries */
    uint32_t last_serial;
    unsigned loader_calls;             /* in the launched command, while it starts */
    bool opened;                       /* the window */
    uint64_t sampled_ns, unsampled_ns; /* of CPU time, by the timer sampler */
    uint64_t wakings_found;
    unsigned traps_warned_of;
    uint64_t hits_paid_ns;    /* when the front process will have stored the hits that it was sent */
    uint64_t ns_per_tick;     /* as in the journal; 0 until it is measured */
    struct map replica_marks; /* a stub, by its plan and whether it has a twin */
    bool stop_ordered;
    bool closing;
};
