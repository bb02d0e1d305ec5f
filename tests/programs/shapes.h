/* The functions of shapes.S and shapes_state.S. They take what they need from the argument registers. */
#pragma once

#include "tally.h"

typedef long shape();

shape only_ret, short_padded, short_unpadded, short_neighbour, short_crowded, only_ret_crowded, falls_through,
    fallen_into, never_called, branch_to_byte_2, branch_to_byte_1, far_branch_to_byte_2,
    crowded_branch_to_byte_2, crowded_shared_tail, shared_tail, joins_tail, table_to_byte_2, table_to_byte_0,
    pad_at_byte_3, tight_loop, short_loop, long_loop, marked_loop, crowded_loop, crowded_calling_loop,
    calling_loop, spin_while_zero, recursive, ping, pong, rip_load, rip_immediate, rip_word, rip_vector,
    rip_second, rip_jump, jcc_second, jrcxz_first, loop_second, syscall_second, crowded_syscall,
    return_address, call_first, call_register, call_rip, call_stack, call_second, crowded_call, marked,
    with_flags, reads_flags, reads_flags_later, reads_after_shift, reads_after_rotate, reads_after_bit_test,
    reads_after_empty_compare, reads_after_branch, jcc_first, keeps_flags, reads_flags_after_call,
    fills_red_zone, sums_red_zone, sums_red_zone_and_flag, fills_registers, sums_registers, faults_first,
    faults_second, faults_third, faults_crowded, faults_dividing, faults_illegally;
extern shape *fresh[100];
extern long pads_run;
