/* Calls the functions of shapes.S and prints what they return. */
#include "shapes.h"

#include <stdint.h>
#include <sys/syscall.h>

#define ALL_FLAGS 0x8d5L
#define TRY(function, ...) printf(#function " = %ld\n", CALL(function, __VA_ARGS__))
#define TRY_THROUGH(caller, function, ...) \
    (TALLY(#function, 1), printf(#function " = %ld\n", CALL(caller, function, __VA_ARGS__)))

static void short_functions(long n)
{
    CALL(only_ret);
    CALL(only_ret_crowded);
    TRY(short_padded, n);
    TRY(short_unpadded, n);
    TRY(short_neighbour, n);
    TRY(short_crowded, n);
    TRY(falls_through, n);
    TRY(fallen_into, n);
    TALLY("fallen_into", 1);
}

static void *exit_through_pad(void *unused)
{
    CALL(pad_at_byte_3, pthread_exit);
    return unused;
}

static void branches(long n)
{
    TRY(branch_to_byte_1, n);
    TRY(branch_to_byte_2, n);
    TRY(far_branch_to_byte_2, n);
    TRY(crowded_branch_to_byte_2, n);
    TRY(shared_tail, n);
    TRY(crowded_shared_tail, n);
    TRY(joins_tail, n);
    TRY(table_to_byte_2, n);
    run_in_threads(1, exit_through_pad);
    SHOW(pads_run);
}

static void loops(long n)
{
    TRY(tight_loop, n, 1L);
    TRY(short_loop, n, 2L);
    TRY(long_loop, n, 3L);
    TRY(marked_loop, n, 4L);
    TRY(crowded_loop, n, 5L);
    TRY(table_to_byte_0, n);
    TRY(calling_loop, n, rip_load);
    TRY(crowded_calling_loop, n, rip_load);
    TALLY("rip_load", 2 * n);
    TRY(recursive, n);
    TALLY("recursive", n - 1);
    TRY(ping, n);
    TALLY("ping", n - 1);
    TALLY("pong", n);
}

static void displaced(long n)
{
    TRY(rip_load, n);
    TRY(rip_immediate, n);
    TRY(rip_word, n);
    TRY(rip_vector, n);
    TRY(rip_second, n);
    TRY(rip_jump, n);
    TALLY("rip_load", 1);
    TRY(jcc_second, n % 2);
    TRY(jrcxz_first, 0L, 0L, 0L, n % 2);
    TRY(loop_second, n);
    SHOW(CALL(syscall_second, 0L, 0L, 0L, SYS_getpid) == getpid());
    SHOW(CALL(crowded_syscall, 0L, 0L, 0L, SYS_getpid) == getpid());
}

static void calls(long n)
{
    TRY(call_first, n);
    TRY(call_register, return_address);
    TRY(call_rip, n);
    TRY(call_stack, 0L, 0L, 0L, 0L, 0L, 0L, return_address);
    TRY(crowded_call, n);
    SHOW(CALL(call_second, return_address) - (long)call_second);
    TALLY("return_address", 6);
}

static void marker(long n)
{
    TRY(marked, n);
    printf("it starts with %x\n", *(const volatile uint32_t *)marked);
}

static void live_state(long n)
{
    long flags = n % 2 ? ALL_FLAGS : 0;
    TRY_THROUGH(with_flags, reads_flags, flags);
    TRY_THROUGH(with_flags, reads_flags_later, flags);
    TRY_THROUGH(with_flags, reads_after_shift, flags);
    TRY_THROUGH(with_flags, reads_after_rotate, flags);
    TRY_THROUGH(with_flags, reads_after_bit_test, flags);
    TRY_THROUGH(with_flags, reads_after_empty_compare, flags);
    TRY_THROUGH(with_flags, jcc_first, flags);
    TRY_THROUGH(fills_red_zone, sums_red_zone, n);
    TRY_THROUGH(fills_red_zone, sums_red_zone_and_flag, n);
    TRY(fills_registers, n);
    TALLY("sums_registers", 1);
}

static void all_parts_once(void)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } parts[] = {{"short", short_functions}, {"branches", branches}, {"loops", loops},
                 {"displaced", displaced},   {"calls", calls},       {"marker", marker},
                 {"live", live_state}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        printf("part %s\n", parts[i].name);
        for (long n = 4; n > 0; n--)
            parts[i].run(n);
        print_tallies();
    }
}

static void all_parts(void)
{
    run_twice(all_parts_once);
}

static void distant_flags_once(void)
{
    for (long flags = 0; flags <= ALL_FLAGS; flags += ALL_FLAGS) {
        TRY_THROUGH(with_flags, reads_after_branch, flags);
        TRY_THROUGH(with_flags, reads_flags_after_call, flags);
        TALLY("keeps_flags", 1);
    }
}

static void distant_flags(void)
{
    run_twice(distant_flags_once);
}

static void hot_trap_once(void)
{
    long sum = 0;
    for (long i = 0; i < 100000; i++)
        sum += CALL(short_crowded, i) + CALL(short_padded, i);
    SHOW(sum);
}

static void hot_trap(void)
{
    run_twice(hot_trap_once);
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {
        {"all", all_parts}, {"distant_flags", distant_flags}, {"hot", hot_trap}};
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
