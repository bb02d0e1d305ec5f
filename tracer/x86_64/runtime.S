/* The only code of tripline's, besides stubs, that runs in a target. It is copied there as data, and finds
 * the journal's header one page before itself. See runtime.h. */
#include "tracer/x86_64/runtime.h"

#include <asm/unistd.h>

#define SIGTRAP 5
#define SIG_BLOCK 0
#define SIG_SETMASK 2
#define SIGURG 23
#define MAP_FIXED 0x10
#define MREMAP_FIXED 2
#define SI_KERNEL 0x80
#define TRAP_TRACE 2
#define SA_RESETHAND 0x80000000
#define UCONTEXT_RIP 168
#define HEADER (.Lstart - RUNTIME_CODE_AT)

    .intel_syntax noprefix
    .section .rodata
    .globl runtime_start, runtime_end, runtime_net, runtime_restorer, runtime_notice_stop
    .globl runtime_watch_loader, runtime_watch_mapped, runtime_watch_syscall, runtime_watch_tracer
    .globl runtime_watch_mask
    .globl runtime_edge, runtime_edge_return, runtime_probe, runtime_hook
    .globl runtime_time_entry, runtime_time_exit, runtime_timing, runtime_timing_end, runtime_timing_return

    .p2align 6
runtime_start:
.Lstart:

/* ---- Notices: how a stub gets the controller's attention without an int3.
 *
 * The thread sends itself a signal that stops it if it is traced, and does nothing if it is not. Every
 * register and flag is kept. r8 tells the controller the kind of watch (enum watch). */

.macro notice kind
    pushfq
    push r8
    mov r8d, \kind
    jmp .Lnotice
.endm

runtime_watch_loader:
    notice 1
runtime_watch_mapped:
    notice 2
runtime_watch_tracer:
    notice 4

/* Called right before a system call. Returns with the carry set if the controller has done its work. */
runtime_watch_syscall:
    cmp eax, __NR_mmap
    je .Lmap_syscall
    cmp eax, __NR_mprotect
    je .Lmemory_syscall
    cmp eax, __NR_madvise
    je .Lmemory_syscall
    cmp eax, __NR_mremap
    je .Lmemory_syscall
    cmp eax, __NR_pkey_mprotect
    je .Lmemory_syscall
    cmp eax, __NR_rt_sigaction
    je 1f
    cmp eax, __NR_arch_prctl
    je 2f
    cmp eax, __NR_prctl
    je 3f
    cmp eax, __NR_execve
    je 4f
    cmp eax, __NR_execveat
    je 4f
    cmp eax, __NR_ptrace
    je 5f
    cmp eax, __NR_seccomp
    je .Lreport_syscall
.Lplain_syscall:
    clc
    ret
1:  cmp edi, SIGTRAP
    jne .Lplain_syscall
    test byte ptr [rip + HEADER + HEADER_WATCHES], WATCHING_SIGTRAP
    jz .Lplain_syscall
    jmp .Lreport_syscall
2:  cmp edi, 0x1001 /* ARCH_SET_GS */
    je .Lreport_syscall
    cmp edi, 0x1004 /* ARCH_GET_GS */
    je .Lreport_syscall
    jmp .Lplain_syscall
3:  cmp edi, 22 /* PR_SET_SECCOMP */
    je .Lreport_syscall
    cmp edi, 59 /* PR_SET_SYSCALL_USER_DISPATCH */
    je .Lreport_syscall
    jmp .Lplain_syscall
4:  test byte ptr [rip + HEADER + HEADER_WATCHES], WATCHING_EXEC
    jz .Lplain_syscall
    jmp .Lreport_syscall
5:  cmp edi, 0 /* PTRACE_TRACEME */
    je .Lreport_syscall
    cmp edi, 16 /* PTRACE_ATTACH */
    je .Lreport_syscall
    cmp edi, 0x4206 /* PTRACE_SEIZE */
    jne .Lplain_syscall
.Lreport_syscall:
    clc
    notice 3

/* Is it about code that is guarded? The system call is about to destroy rcx and r11. */
.macro report_overlap start, size
    lea rcx, [\start + \size]
    cmp \start, [r11 + 8]
    jae 2f
    cmp rcx, [r11]
    ja .Lreport_syscall
2:
.endm

.Lmap_syscall:
    test r10b, MAP_FIXED
    jz .Lplain_syscall
.Lmemory_syscall:
    lea r11, [rip + HEADER + HEADER_GUARDED - 16]
1:  add r11, 16
    cmp qword ptr [r11 + 8], 0
    je .Lplain_syscall
    report_overlap rdi, rsi
    cmp eax, __NR_mremap
    jne 1b
    test r10b, MREMAP_FIXED
    jz 1b
    report_overlap r8, rdx
    jmp 1b

.Lnotice:
    push rax
    push rdi
    push rsi
    push rdx
    push r10
    push rcx
    push r11
    push rax /* room for the signal mask */
    test byte ptr [rip + HEADER + HEADER_WATCHES], WATCHING
    jz 1f
    lea rsi, [rip + .Lall_but_notice]
    mov rdx, rsp
    call .Lset_mask
    mov eax, __NR_getpid
    syscall
    mov edi, eax
    mov eax, __NR_gettid
    syscall
    mov esi, eax
    mov edx, NOTICE_SIGNAL
    mov eax, __NR_tgkill
    syscall
runtime_notice_stop:
    mov rsi, rsp
    xor edx, edx
    call .Lset_mask
1:  pop rax
    pop r11
    pop rcx
    pop r10
    pop rdx
    pop rsi
    pop rdi
    pop rax
    pop r8
    popfq
    ret

.Lset_mask:
    mov edi, SIG_SETMASK
    mov r10d, 8
    mov eax, __NR_rt_sigprocmask
    syscall
    ret

/* ---- glibc blocks every signal while it starts or ends a thread and while it spawns a process. An int3 there
 * would be fatal with no controller, so we make that call ourselves and leave SIGTRAP out. The set tells
 * such a call from the program's own: only glibc may name signal 32. Returns like runtime_watch_syscall. */

runtime_watch_mask:
    cmp eax, __NR_rt_sigprocmask
    jne .Lplain_syscall
    cmp edi, SIG_BLOCK
    jne .Lplain_syscall
    test rsi, rsi
    jz .Lplain_syscall
    test byte ptr [rip + HEADER + HEADER_WATCHES], WATCHING_SIGTRAP
    jz .Lplain_syscall
    bt dword ptr [rsi], 32 - 1
    jnc .Lplain_syscall
    push rsi
    push [rsi]
    btr dword ptr [rsp], SIGTRAP - 1
    mov rsi, rsp
    syscall
    pop rsi
    pop rsi
    stc
    ret

/* ---- A stub has not found an edge where its hash points; see patcher/x86_64/stub_edge.c. rax is the key, and
 * rcx the offset that it looked at. Returns the offset to count at, or with the carry set to have it look again.
 *
 * GS may become 0 between any two instructions. So no offset is ever beyond the home's slab, and the search only
 * moves forwards. */

#define MASK [rdx + HOME_SLAB + EDGES_MASK]
#define ROOM [rdx + HOME_SLAB + EDGES_ROOM]
#define KEY [rdx + rcx + HOME_SLAB + EDGES_TABLE]

.macro find_edge own, atomic
    \own cmp dword ptr MASK, 0
    je .Lplain_counter
1:  \own cmp rax, KEY
    je .Ledge_done
    \own cmp qword ptr KEY, 0
    je 2f
    add ecx, EDGE_ENTRY_BYTES
    cmp ecx, [rip + HEADER + HEADER_EDGE_BYTES]
    jb 1b
    jmp 3f
2:  \own \atomic sub dword ptr ROOM, 1
    js 3f
    add rcx, rdx
    mov rdx, rax
    xor eax, eax
    \own \atomic cmpxchg [rcx + HOME_SLAB + EDGES_TABLE], rdx
    stc
    jmp .Ledge_done
3:  call .Ledges_full
    jc .Ledge_done
    \own mov dword ptr MASK, 0 /* nobody listens */
    jmp .Lplain_counter
.endm

.Ledges_full:
    clc
    notice NOTICE_EDGES

    .p2align 6
runtime_edge:
    push rdx
    mov rdx, [rip + HEADER + HEADER_HOME]
    cmp byte ptr [rip + HEADER + HEADER_IS_SHARED], 0
    jne .Lshared
    find_edge gs
.Lshared:
    find_edge , lock
.Lplain_counter:
    and eax, EDGE_NUMBER_MAX
    mov ecx, [rip + HEADER + HEADER_EDGE_BYTES]
    lea ecx, [rcx + rax * 8 - 8 - EDGE_CALLS_AT]
.Ledge_done:
    pop rdx
runtime_edge_return:
    ret

#include "tracer/x86_64/runtime_timing.inc"
#include "tracer/x86_64/runtime_hook.inc"

/* ---- The net: the process's SIGTRAP handler while any int3 of ours is in it.
 *
 * The controller takes our traps before they are delivered, so the net sees one only when the controller is
 * dead. It then puts the original bytes back and rewinds the thread. Any other SIGTRAP gets what the program
 * asked for. rdi, rsi and rdx are a handler's arguments; r8 is the trap's address. */

runtime_net:
    endbr64
    cmp dword ptr [rsi + 8], TRAP_TRACE
    jne 1f
    test byte ptr [rip + HEADER + HEADER_WATCHES], WATCHING_STEPS
    jz 1f
    mov edx, SIGURG
    jmp .Lraise
1:  cmp dword ptr [rsi + 8], SI_KERNEL
    jne .Lforeign
    mov r8, [rdx + UCONTEXT_RIP]
    dec r8
    cmp dword ptr [rsi + 4], TRAP_CLAIMED
    cmove r8, [rsi + 16]

    /* r9: 0 if the address was never ours, 1 if it is no longer, else its longest live entry. */
    xor r9d, r9d
    lea r10, [rip + HEADER + RUNTIME_PAGES_AT]
    mov r11d, [rip + HEADER + HEADER_PAGE_COUNT]
.Lnext_page:
    sub r11d, 1
    jb .Lsearched
    lea rcx, [r10 + PAGE_ENTRIES - ENTRY_SIZE]
    cmp dword ptr [r10 + PAGE_KIND], PAGE_STUBS
    je .Lpage_done
.Lnext_entry:
    add rcx, ENTRY_SIZE
    test ecx, 4095
    jz .Lpage_done
    cmp byte ptr [rcx + ENTRY_LENGTH], 0
    je .Lpage_done
    movsxd rax, dword ptr [rcx]
    add rax, [r10 + PAGE_BASE]
    cmp rax, r8
    jne .Lnext_entry
    cmp r9, 1
    adc r9, 0
    cmp dword ptr [r10 + PAGE_KIND], PAGE_LIVE
    jne .Lnext_entry
    cmp r9, 1
    cmove r9, rcx
    mov al, [rcx + ENTRY_LENGTH]
    cmp al, [r9 + ENTRY_LENGTH]
    cmova r9, rcx
    jmp .Lnext_entry
.Lpage_done:
    add r10, 4096
    jmp .Lnext_page

.Lsearched:
    test r9, r9
    jz .Lforeign
    cmp byte ptr [r8], 0xcc
    jne .Lrewind
    cmp r9, 1
    je .Lforeign
    push rdx
    push r8
    call .Lrestore
    pop r8
    pop rdx
.Lrewind:
    mov [rdx + UCONTEXT_RIP], r8
    ret

.Lforeign:
    mov rcx, [rip + HEADER + HEADER_HOME]
    mov r11, [rcx + HOME_HANDLER]
    cmp r11, 1 /* SIG_IGN */
    jb .Ldie
    ja 1f
    cmp dword ptr [rsi + 8], 0 /* the kernel lets nobody ignore a trap that it raises */
    jg .Ldie
    ret
1:  test dword ptr [rcx + HOME_FLAGS], SA_RESETHAND
    jz 2f
    mov qword ptr [rcx + HOME_HANDLER], 0
2:  xor eax, eax
    jmp r11

/* The signal is pending again when we return, and so a core dump shows where it first struck. */
.Ldie:
    mov r9, rsi
    mov edi, SIGTRAP
    lea rsi, [rip + .Ldefault_action]
    xor edx, edx
    mov r10d, 8
    mov eax, __NR_rt_sigaction
    syscall
    mov edx, SIGTRAP
.Lraise:
    mov eax, __NR_getpid
    syscall
    mov edi, eax
    mov eax, __NR_gettid
    syscall
    mov esi, eax
    mov eax, __NR_tgkill
    syscall
    ret

/* Writes entry r9's original bytes to r8, the first byte last. If nothing works the thread traps again, and
 * again, until `tripline repair` comes: slow, but alive. sigreturn restores the mask and the registers. */
.Lrestore:
    mov rbx, [rip + HEADER + HEADER_HOME]
    mov dword ptr [rbx + HOME_NET_RAN], 1
    movzx ebp, byte ptr [r9 + ENTRY_LENGTH]
    and ebp, ENTRY_LENGTH_MASK
    lea rsi, [rip + .Lall]
    xor edx, edx
    call .Lset_mask
    mov edi, -100 /* AT_FDCWD */
    lea rsi, [rip + .Lown_memory]
    mov edx, 0x80001 /* O_WRONLY | O_CLOEXEC */
    mov eax, __NR_openat
    syscall
    mov edi, eax
    test eax, eax
    js .Lrestore_directly
    lea rsi, [r9 + ENTRY_BEFORE + 1]
    lea edx, [rbp - 1]
    lea r10, [r8 + 1]
    mov eax, __NR_pwrite64
    syscall
    cmp rax, rdx
    jne 1f
    dec rsi
    mov edx, 1
    dec r10
    mov eax, __NR_pwrite64
    syscall
1:  mov eax, __NR_close
    syscall
    cmp byte ptr [r8], 0xcc
    je .Lrestore_directly
    ret

/* Without /proc, the pages are made writable for a moment, by one thread at a time. The lock holds the pid,
 * so that a child does not wait for a thread of its parent. */
.Lrestore_directly:
    mov eax, __NR_getpid
    syscall
    mov ecx, eax
    xchg ecx, [rbx + HOME_LOCK]
    cmp ecx, eax
    je 2f
    mov rdi, r8
    and rdi, -4096
    lea rsi, [r8 + rbp]
    sub rsi, rdi
    mov edx, 7 /* PROT_READ | PROT_WRITE | PROT_EXEC */
    mov eax, __NR_mprotect
    syscall
    test eax, eax
    jnz 3f
1:  mov al, [r9 + rbp + ENTRY_BEFORE - 1]
    mov [r8 + rbp - 1], al
    dec ebp
    jnz 1b
    mov edx, 5 /* PROT_READ | PROT_EXEC */
    mov eax, __NR_mprotect
    syscall
3:  mov dword ptr [rbx + HOME_LOCK], 0
2:  ret

/* These very bytes are how unwinders know a signal frame. */
    nop
runtime_restorer:
    .byte 0x48, 0xc7, 0xc0, __NR_rt_sigreturn, 0, 0, 0
    syscall

.Lall:
    .quad -1
.Lall_but_notice:
    .quad ~(1 << (NOTICE_SIGNAL - 1))
.Ldefault_action:
    .quad 0, 0, 0, 0
.Lown_memory:
    .asciz "/proc/thread-self/mem"
runtime_end:

    .section .note.GNU-stack, "", @progbits
