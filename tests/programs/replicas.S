/* Functions that are awkward to copy, for replicas.c. */
    .intel_syntax noprefix
    .text

.macro function name
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Each flag is carried across the end of a block, and so is the red zone. Returns a bit for each. */
function carries_flags
    mov [rsp - 8], rdi
    xor eax, eax
    cmp rdi, rsi
    jmp 1f
1:  seto al
    jmp 1f
1:  sets cl
    lea eax, [rcx + rax * 2]
    jp 1f
    lea eax, [rax + 64]
1:  mov edx, 16
    cmove ecx, edx
    jb 1f
    lea eax, [rax + 8]
1:  adc al, cl
    movzx eax, al
    add rax, [rsp - 8]
    ret
end carries_flags

/* Answers in the carry and the zero flag. */
function answers_in_flags
    cmp rdi, 5
    jb 1f
    clc
    ret
1:  stc
    jmp 2f
2:  ret
end answers_in_flags

function reads_the_answer
    push rbx
    xor ebx, ebx
    call answers_in_flags
    sete bl
    adc ebx, ebx
    mov eax, ebx
    pop rbx
    ret
end reads_the_answer

/* Skips a lock prefix if rsi is 0, and loops with an instruction that has no long form. */
function odd_jumps
    mov ecx, 3
1:  test rsi, rsi
    je 2f
    lock
2:  inc qword ptr [rdi]
    loop 1b
    mov rax, [rdi]
    ret
end odd_jumps

function loops_to_its_entry
    shr rdi
    inc rsi
    test rdi, rdi
    jnz loops_to_its_entry
    mov rax, rsi
    ret
end loops_to_its_entry

/* Leaves through a register, and has a cold part with a symbol. */
function passes_on
    test rdi, rdi
    js passes_on.cold
    mov rax, rsi
    jmp rax
end passes_on

    .type passes_on.cold, @function
passes_on.cold:
    .cfi_startproc
    mov eax, 1
    ret
end passes_on.cold

function holds_data
    movzx eax, byte ptr [rip + 1f]
    ret
1:  .byte 42, 0, 0, 0
end holds_data

function is_jumped_into
    lea rax, [rdi + 1]
    add rax, rax
.Lmiddle:
    add rax, 7
    ret
end is_jumped_into

function jumps_into_another
    mov rax, rdi
    jmp .Lmiddle
end jumps_into_another

/* Goes to one of two places, eight bytes apart, that only arithmetic finds. */
function computes_its_jump
    lea rax, [rip + 1f]
    and edi, 1
    lea rax, [rax + rdi * 8]
    jmp rax
1:  mov eax, 1
    nop
    nop
    ret
    mov eax, 2
    ret
end computes_its_jump

/* Its first case is one byte long, which leaves room only for a trap. */
function has_no_room
    lea rax, [rip + .Lcases]
    and edi, 1
    movsxd rdi, dword ptr [rax + rdi * 4]
    add rdi, rax
    mov eax, 9
    jmp rdi
.Lfirst:
    ret
.Lsecond:
    nop
    nop
    nop
    nop
    ret
end has_no_room

    .section .rodata
    .p2align 2
.Lcases:
    .long .Lfirst - .Lcases, .Lsecond - .Lcases

    .section .note.GNU-stack, "", @progbits
