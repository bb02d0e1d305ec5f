/* What hand-written assembly puts among the code. Only examined, never run. Labels that start with .L are kept
 * for the tests by -Wa,-L and removed before the file is examined. */
#define FUNCTION(name) .p2align 4; .globl name; .type name, @function; name:
#define END(name) .size name, . - name

    .text
FUNCTION(main)
    .cfi_startproc
    call untyped
    call falls_through
    call .Lcalled_inside
    mov read_as_data(%rip), %eax
    lea untyped_table(%rip), %rax
    ret
    .cfi_endproc
END(main)

FUNCTION(sizeless)
    test %edi, %edi
    jz 1f
    ret
1:  inc %eax
    ret
.Lsizeless_end:

    .p2align 4
    .globl untyped
untyped:
    mov $1, %eax
    ret

    .p2align 4
    .globl untyped_table
untyped_table: /* decodes as two pushes and a return */
    .byte 0x50, 0x51, 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90

    .p2align 4
    .type object_table, @object
object_table:
    .byte 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90
END(object_table)

FUNCTION(mistyped_table)
    .long 1, 2, 3, 4
END(mistyped_table)

FUNCTION(mistyped_text)
    .asciz "\303ll rights reserved"
END(mistyped_text)

FUNCTION(falls_through)
    inc %edi
END(falls_through)
.Lfallen_into:
FUNCTION(outer)
    mov $0x90909090, %eax
    .type inside_an_instruction, @function
    .set inside_an_instruction, . - 2
    .type inner, @function
inner:
    inc %eax
.Lcalled_inside:
    dec %eax
    ret
END(outer)
.Ldead:

FUNCTION(has_breakpoint)
    int3
    ret
END(has_breakpoint)

FUNCTION(read_as_data)
    mov $2, %eax
    ret
END(read_as_data)

FUNCTION(spins)
    .cfi_startproc
    dec %edi
.Lspin:
    jnz spins
    jmp .Lin_the_fill
    .cfi_endproc
END(spins)
    nop
.Lin_the_fill:

FUNCTION(entered_late)
    .cfi_startproc
    xor %eax, %eax
.Llate:
    inc %eax
    ret
    .cfi_endproc
END(entered_late)

/* Decoded straight through, the 0xb8 swallows the jump. */
FUNCTION(hides_a_jump)
    .cfi_startproc
    jmp 1f
    .byte 0xb8
1:  jmp .Llate
    .byte 0x90, 0x90, 0xc3
    .cfi_endproc
END(hides_a_jump)

FUNCTION(switches_to_itself)
    .cfi_startproc
    lea .Ltable(%rip), %rdx
    movslq (%rdx,%rdi,4), %rax
    add %rdx, %rax
    dec %edi
    jmp *%rax
.Lcase:
    ret
    .cfi_endproc
END(switches_to_itself)

    .cfi_startproc
FUNCTION(aligned_inside_its_fde)
    mov $39, %eax
    syscall
    ret
    .cfi_endproc
END(aligned_inside_its_fde)

FUNCTION(BORINGSSL_bcm_text_start)
    ret
FUNCTION(hashed)
    ret
    .globl BORINGSSL_bcm_text_end
BORINGSSL_bcm_text_end:

#ifdef USE_GS
FUNCTION(uses_gs)
    mov %gs:8, %rax
    ret
#endif

    .section .rodata
.Ltable:
    .long .Lcase - .Ltable, switches_to_itself - .Ltable

    .section .note.GNU-stack, "", @progbits
