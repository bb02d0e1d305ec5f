/* ---- Calling a hook; part of runtime.S. Above the return address are the point's address and the red zone. The
 * pushes make a `struct tripline_registers`. */

#define REGISTERS_BYTES (17 * 8)
#define XSAVE_HEADER 512

.macro xsave_mask
    mov eax, POINT_XSAVE_MASK
    xor edx, edx
.endm

runtime_hook:
    pushfq
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rsp, rbx, rdx, rcx, rax
    push \register
    .endr
    cld
    mov rbx, rsp
    lea rax, [rbx + REGISTERS_BYTES + 16 + 128]
    mov [rbx + 4 * 8], rax
    mov r12, [rbx + REGISTERS_BYTES + 8]
    mov r13, [r12 + POINT_XSAVE_BYTES]
    sub rsp, r13
    and rsp, -64
    test r13, r13
    jz 1f
    xor eax, eax
    .irp nth, 0, 1, 2, 3, 4, 5, 6, 7
    mov [rsp + XSAVE_HEADER + \nth * 8], rax
    .endr
    xsave_mask
    xsave64 [rsp]
1:  cmp qword ptr [r12 + POINT_STATUS], POINT_READY
    jne .Linitialise
.Linitialised:
    mov rdi, r12
    mov rsi, rbx
    call [r12 + POINT_ROUTINE]
    test r13, r13
    jz 1f
    xsave_mask
    xrstor64 [rsp]
1:  mov rsp, rbx
    .irp register, rax, rcx, rdx, rbx, rbp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    pop \register
    .endr
    popfq
    ret

/* Other threads wait. Signals are blocked, so that a thread never waits for itself; and a child does not wait for a
 * thread of its parent. */
.Linitialise:
    sub rsp, 16
    lea rsi, [rip + .Lall]
    mov rdx, rsp
    call .Lset_mask
    mov eax, __NR_getpid
    syscall
    mov rcx, rax
1:  pause
    mov rax, [r12 + POINT_STATUS]
    cmp rax, POINT_READY
    je 2f
    cmp rax, rcx
    je 1b
    lock cmpxchg [r12 + POINT_STATUS], rcx
    jne 1b
    mov rdi, r12
    call [r12 + POINT_INIT]
    mov qword ptr [r12 + POINT_STATUS], POINT_READY
2:  mov rsi, rsp
    xor edx, edx
    call .Lset_mask
    add rsp, 16
    jmp .Linitialised
