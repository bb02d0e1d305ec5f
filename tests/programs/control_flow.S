/* Graphs that compilers seldom make. tests/e2e/test_blocks.py has their figures. */
        .section .note.GNU-stack, "", @progbits
        .text

        .macro function name
        .p2align 4
        .type \name, @function
\name:
        .cfi_startproc
        .endm

        .macro end name
        .cfi_endproc
        .size \name, . - \name
        .endm

        .globl main
        function main
        xor %eax, %eax
        ret
        end main

        function spins
        dec %edi
        jnz spins
        ret
        end spins

        /* A loop with two ways in. */
        function tangled
        test %esi, %esi
        jz 2f
1:      call in_tangle
2:      dec %edi
        jnz 1b
        ret
        end tangled

        function two_ways_back
1:      dec %edi
        js 1b
        dec %esi
        jnz 1b
        ret
        end two_ways_back

        function jumps_back_once
        jmp 2f
1:      call not_in_loop
        ret
2:      jmp 1b
        end jumps_back_once

        function padded
        test %edi, %edi
        jz 1f
        ret
        nop
        nop
1:      ret
        end padded

        function tail_jumps
        test %edi, %edi
        jz spins
        jmp *%rsi
        end tail_jumps

        function dies
        call abort@PLT
        end dies

        function dies_by_jump
        jmp dies
        end dies_by_jump

        /* If either call returned, there would be a loop. */
        function checks
        jmp 3f
1:      call dies_by_jump
2:      call exit@PLT
3:      test %edi, %edi
        js 1b
        jz 2b
        ret
        end checks

        function loops_through_cold
1:      dec %edi
        jnz loops_through_cold.cold
        ret
        end loops_through_cold

        function loops_through_cold.cold
        call in_cold
        jmp 1b
        end loops_through_cold.cold

        /* The table's address is loaded before the loop, and one more entry follows than the check allows. */
        function interprets
        lea .Ltable(%rip), %r12
1:      cmp $2, %edi
        ja 4f
        movslq (%r12, %rdi, 4), %rax
        add %r12, %rax
        jmp *%rax
2:      call in_case
        jmp 1b
3:      dec %edi
        jmp 1b
4:      ret
        end interprets

        .section .rodata
        .p2align 2
.Ltable:
        .long 2b - .Ltable, 3b - .Ltable, 2b - .Ltable, 4b - .Ltable
        .text

        function skips_lock
        test %esi, %esi
        jz 1f
        lock
1:      incl (%rdi)
        ret
        end skips_lock

        .irp name, in_tangle, not_in_loop, in_cold, in_case
        function \name
        ret
        end \name
        .endr
