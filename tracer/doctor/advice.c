#include "tracer/doctor/doctor.h"

#include <errno.h>

#define KIB 1024
#define AS_ROOT "run tripline with sudo"
#define ALLOW_KERNEL AS_ROOT ", or: sudo sysctl kernel.perf_event_paranoid=1"
#define ALLOW_SYSTEM AS_ROOT ", or: sudo sysctl kernel.perf_event_paranoid=0"
#define LIFT_FILTER "or lift the service's SystemCallFilter="
#define CHECK_MODULE "look for a denial by SELinux or AppArmor in 'sudo dmesg'"

enum {
    YAMA_DESCENDANTS = 1,
    YAMA_ADMIN = 2,
    YAMA_NEVER = 3,
    PARANOID_KERNEL = 1, /* the highest perf_event_paranoid that allows kernel samples */
    PARANOID_USER = 2,
};

/* These take `text` over. */
static struct finding fine(char *text)
{
    return (struct finding){.verdict = VERDICT_OK, .text = text};
}

static struct finding limited(char *text, const char *fix)
{
    return (struct finding){.verdict = VERDICT_LIMITED, .text = text, .fix = fix};
}

static struct finding broken(char *text, const char *fix)
{
    return (struct finding){.verdict = VERDICT_BROKEN, .text = text, .fix = fix};
}

/* For a question that another finding has made pointless. */
static struct finding moot(void)
{
    return (struct finding){0};
}

static const char *describe(int result)
{
    return result == TRIAL_KILLED ? "the caller is killed" : strerror(result);
}

static bool is_refusal(int result)
{
    return result == EPERM || result == EACCES;
}

static struct finding explain_ptrace(const struct doctor_facts *facts, int result, bool is_invited,
                                     const char *consequence)
{
    int scope = facts->yama_scope;
    bool is_yama = result == EPERM &&
                   (scope >= YAMA_NEVER ||
                    (!facts->may_trace_anyone && scope >= (is_invited ? YAMA_ADMIN : YAMA_DESCENDANTS)));
    if (is_yama) {
        char *text = text_format("refused, as kernel.yama.ptrace_scope is %d: %s", scope, consequence);
        if (scope >= YAMA_NEVER)
            return broken(text,
                          "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d and reboot; 3 cannot be lowered");
        if (facts->is_root)
            return broken(text, "start the container with --cap-add SYS_PTRACE");
        return broken(text, is_invited ? AS_ROOT ", or: sudo sysctl kernel.yama.ptrace_scope=1"
                                       : AS_ROOT ", or: sudo sysctl kernel.yama.ptrace_scope=0");
    }
    if (facts->has_seccomp)
        return broken(text_format("refused under a seccomp filter (%s): %s", describe(result), consequence),
                      "start the container with --cap-add SYS_PTRACE, " LIFT_FILTER);
    return broken(text_format("refused (%s): %s", describe(result), consequence),
                  "do not run tripline under a debugger or strace -f; else " CHECK_MODULE);
}

static struct finding check_launch(const struct doctor_facts *facts)
{
    if (!facts->trials.trace_launched)
        return fine(text_copy("ptrace works on a command that tripline starts"));
    return explain_ptrace(facts, facts->trials.trace_launched, true, "ptrace is needed to count calls");
}

static struct finding check_attach(const struct doctor_facts *facts)
{
    if (!facts->trials.trace_stranger)
        return fine(text_copy(facts->may_trace_anyone ? "ptrace works on any user's running process"
                                                      : "ptrace works on your own running processes"));
    struct finding finding =
        explain_ptrace(facts, facts->trials.trace_stranger, false, "-p cannot count calls or show stacks");
    if (!facts->trials.trace_launched)
        finding.verdict = VERDICT_LIMITED;
    return finding;
}

static struct finding check_patching(const struct doctor_facts *facts)
{
    if (facts->trials.trace_launched)
        return moot();
    if (!facts->trials.write_code)
        return fine(text_copy("code can be written through /proc/PID/mem"));
    return broken(text_format("code cannot be written through /proc/PID/mem (%s): no call can be counted",
                              describe(facts->trials.write_code)),
                  "mount /proc, and boot with proc_mem.force_override=ptrace; else " CHECK_MODULE);
}

static struct finding check_counters(const struct doctor_facts *facts)
{
    if (!facts->trials.share_memory)
        return fine(text_copy("memory can be shared through a memfd"));
    char *text = text_format("memory cannot be shared through a memfd (%s): no call can be counted",
                             describe(facts->trials.share_memory));
    return broken(text, facts->has_seccomp
                            ? "allow memfd_create in the container's seccomp profile, " LIFT_FILTER
                            : "raise 'ulimit -f' and 'ulimit -n'; else " CHECK_MODULE);
}

static struct finding check_sampling(const struct doctor_facts *facts)
{
    int result = facts->trials.perf_user;
    if (!result)
        return fine(text_copy("perf events work"));
    const char *consequence = facts->trials.trace_launched
                                  ? "nothing can be sampled"
                                  : "a ptrace timer samples instead, at more cost and only CPU time";
    if (result == TRIAL_KILLED)
        consequence = "record with --no-sample, or set TRIPLINE_SAMPLER=timer";
    /* The kernel's own refusal is EACCES, and a container's EPERM. */
    if (facts->perf_paranoid > PARANOID_USER && result == EACCES && !facts->is_root)
        return limited(text_format("perf events are refused, as kernel.perf_event_paranoid is %d: %s",
                                   facts->perf_paranoid, consequence),
                       AS_ROOT ", or: sudo sysctl kernel.perf_event_paranoid=2");
    if (facts->has_seccomp)
        return limited(text_format("perf events are refused under a seccomp filter (%s): %s",
                                   describe(result), consequence),
                       "start the container with --cap-add PERFMON, " LIFT_FILTER);
    return limited(text_format("perf events do not open (%s): %s", describe(result), consequence),
                   is_refusal(result) ? CHECK_MODULE : "use a kernel that is built with CONFIG_PERF_EVENTS");
}

static struct finding check_kernel_time(const struct doctor_facts *facts)
{
    static const char consequence[] = "time in system calls and page faults is not sampled";
    if (facts->trials.perf_user)
        return moot();
    if (!facts->trials.perf_kernel)
        return fine(text_copy("the kernel's frames can be sampled too"));
    if (facts->perf_paranoid <= PARANOID_KERNEL)
        return limited(text_format("refused (%s): %s", describe(facts->trials.perf_kernel), consequence),
                       CHECK_MODULE);
    return limited(
        text_format("refused, as kernel.perf_event_paranoid is %d: %s", facts->perf_paranoid, consequence),
        facts->is_root ? "start the container with --cap-add PERFMON" : ALLOW_KERNEL);
}

static struct finding check_cycles(const struct doctor_facts *facts)
{
    if (facts->trials.perf_user)
        return moot();
    if (!facts->trials.perf_cycles)
        return fine(text_copy("the processor's cycles can be sampled"));
    return limited(text_copy("cycles cannot be sampled: cpu-clock gives the time instead, and there are no "
                             "cache or branch events"),
                   "in a virtual machine, turn on its PMU (QEMU: -cpu host,pmu=on), or use a metal instance");
}

static struct finding check_buffers(const struct doctor_facts *facts)
{
    static const char fix[] =
        "end other profilers, raise 'ulimit -l', or: sudo sysctl kernel.perf_event_mlock_kb=2048";
    if (facts->trials.perf_user)
        return moot();
    if (!facts->ring_bytes)
        return limited(text_copy("no memory can be locked for samples: only --no-sample works"), fix);
    if (facts->ring_bytes < USUAL_RING_BYTES)
        return limited(
            text_format("only %zu KiB can be locked for each CPU: samples may be lost, which reports show",
                        facts->ring_bytes / KIB),
            fix);
    return fine(text_format("%zu KiB can be locked for each CPU", facts->ring_bytes / KIB));
}

static const char *fix_kernel_names(const struct doctor_facts *facts)
{
    if (facts->kptr_restrict > 1)
        return "sudo sysctl kernel.kptr_restrict=1, and " AS_ROOT;
    if (facts->is_root)
        return "start the container with --cap-add SYSLOG";
    return AS_ROOT ", or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1";
}

static struct finding check_kernel_names(const struct doctor_facts *facts)
{
    if (facts->trials.perf_user || facts->trials.perf_kernel)
        return moot();
    if (facts->sees_kernel_symbols)
        return fine(text_copy("/proc/kallsyms names the kernel's functions"));
    return limited(
        text_copy("/proc/kallsyms hides its addresses: the kernel's time is not split by function"),
        fix_kernel_names(facts));
}

static struct finding check_libc_names(const struct doctor_facts *facts)
{
    if (facts->has_libc_symbols)
        return fine(text_copy("the C library has debug symbols"));
    return limited(
        text_copy("the C library has no debug symbols: its inner functions show as libc.so.6+0xADDR"),
        "sudo apt-get install libc6-dbg (Fedora: sudo dnf debuginfo-install glibc)");
}

/* Something that few recordings need, and that takes privilege. */
struct extra {
    const char *what;
    const char *fix_as_user, *fix_as_root, *fix_if_absent;
};

static struct finding check_extra(const struct doctor_facts *facts, int result, struct extra extra)
{
    if (facts->trials.perf_user)
        return moot();
    if (!result)
        return fine(text_format("%s can be used", extra.what));
    if (extra.fix_if_absent && !is_refusal(result) && result != TRIAL_KILLED)
        return (struct finding){.verdict = VERDICT_EXTRA,
                                .text = text_format("this machine offers no %s", extra.what),
                                .fix = extra.fix_if_absent};
    const char *as_root =
        extra.fix_as_root ? extra.fix_as_root : "start the container with --cap-add PERFMON";
    return (struct finding){.verdict = VERDICT_EXTRA,
                            .text = text_format("%s are refused (%s)", extra.what, describe(result)),
                            .fix = facts->is_root ? as_root : extra.fix_as_user};
}

static struct finding check_system(const struct doctor_facts *facts)
{
    return check_extra(
        facts, facts->trials.perf_system,
        (struct extra){.what = "events of the whole system (-a)", .fix_as_user = ALLOW_SYSTEM});
}

static struct finding check_bpf(const struct doctor_facts *facts)
{
    return check_extra(
        facts, facts->trials.bpf,
        (struct extra){.what = "BPF programs that drop samples in the kernel",
                       .fix_as_user = AS_ROOT,
                       .fix_as_root = "start the container with --cap-add BPF --cap-add PERFMON",
                       .fix_if_absent = "use Linux 5.7 or later, built with CONFIG_BPF_EVENTS"});
}

static struct finding check_tracepoints(const struct doctor_facts *facts)
{
    return check_extra(facts, facts->trials.tracepoints,
                       (struct extra){.what = "tracepoints",
                                      .fix_as_user = AS_ROOT,
                                      .fix_if_absent = "sudo mount -t tracefs none /sys/kernel/tracing"});
}

static struct finding check_msr(const struct doctor_facts *facts)
{
    return check_extra(facts, facts->trials.msr,
                       (struct extra){.what = "msr/ events",
                                      .fix_as_user = ALLOW_KERNEL,
                                      .fix_if_absent = "mount /sys; a sandbox's kernel may have none"});
}

static struct finding check_power(const struct doctor_facts *facts)
{
    return check_extra(
        facts, facts->trials.power,
        (struct extra){.what = "power/ events",
                       .fix_as_user = ALLOW_SYSTEM,
                       .fix_if_absent = "sudo modprobe rapl; a virtual machine seldom has them"});
}

void doctor_advise(const struct doctor_facts *facts, finding_vec *findings)
{
    static const struct {
        const char *subject;
        struct finding (*run)(const struct doctor_facts *facts);
    } checks[] = {
        {"launch", check_launch},
        {"attach", check_attach},
        {"patching", check_patching},
        {"counters", check_counters},
        {"sampling", check_sampling},
        {"cycles", check_cycles},
        {"buffers", check_buffers},
        {"kernel time", check_kernel_time},
        {"kernel names", check_kernel_names},
        {"libc names", check_libc_names},
        {"whole system", check_system},
        {"BPF", check_bpf},
        {"tracepoints", check_tracepoints},
        {"msr", check_msr},
        {"power", check_power},
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct finding finding = checks[i].run(facts);
        finding.subject = checks[i].subject;
        if (finding.text)
            VEC_PUSH(findings, finding);
    }
}

void findings_free(finding_vec *findings)
{
    VEC_EACH (finding, findings)
        free(finding->text);
    VEC_FREE(findings);
}
