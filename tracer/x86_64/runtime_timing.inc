/* ---- Timing a call; part of runtime.S. rax tells the call from any other that is under way, as its stack
 * pointer does, and rcx is the offset of the function's histogram. rax, rcx, rdx and the flags are the stub's to save.
 *
 * Nothing is kept on the stack, and return addresses are left alone. The entry stores the time in a table, and a
 * tag in the word's low twelve bits. Calls on one stack of up to 8 MiB never share a word. If another call has
 * taken it, the tag differs and the exit counts as lost. A word that has been used becomes 1, so 0 means that the
 * call began before we came, or in the parent process. */

#define TAG_BITS 12
#define TAG_MASK 0xfff

.macro save_for_timing
    push rsi
    push rdi
    push r8
.endm

/* Leaves the word's address in rsi, the tag in r8 and the histogram in rdi. */
.macro find_start
    mov rdi, [rip + HEADER + HEADER_HISTOGRAMS]
    test rdi, rdi
    jz runtime_timing_end
    add rdi, rcx
    mov r8, rax
    shr r8, 23
    shr rax, 3
    imul edx, r8d, 0x1e3779b1
    shr edx, 12
    add eax, edx
    and eax, STARTS_COUNT - 1
    mov rsi, [rip + HEADER + HEADER_STARTS]
    lea rsi, [rsi + rax * 8]
    shr rcx, 14
    add r8d, ecx
    and r8d, TAG_MASK
.endm

.macro tag_the_time
    shl rdx, 32
    or rax, rdx
    shl rax, TAG_BITS
    or rax, r8
.endm

    .p2align 6
runtime_time_entry:
    save_for_timing
    jmp .Ltime_entry
runtime_probe:
    save_for_timing
    jmp .Lprobe
runtime_time_exit:
    save_for_timing
runtime_timing:
    find_start
    rdtsc
    tag_the_time
    mov ecx, r8d
    and ecx, HISTOGRAM_SHARDS - 1
    imul ecx, ecx, HISTOGRAM_SHARD_BYTES
    add rdi, rcx
    mov rdx, [rsi]
    cmp rdx, 1
    jbe .Lno_start
    and rdi, ~HISTOGRAM_STACK_MAY_MOVE
    sub rax, rdx
    test eax, TAG_MASK
    jnz .Lstart_lost
    mov qword ptr [rsi], 1
    sar rax, TAG_BITS
    js .Lstart_lost
    mul qword ptr [rip + HEADER + HEADER_NS_PER_TICK]
    shrd rax, rdx, 32
    mov rdx, rax
    or rax, 8
    bsr rcx, rax
    sub ecx, 3
    mov rax, rdx
    shr rax, cl
    lea eax, [rax + rcx * 8]
    cmp eax, BUCKET_LOST
    jae .Lstart_lost
    imul eax, eax, BUCKET_BYTES
    add rdi, rax
    mov rax, [rdi + BUCKET_MAX]
1:  cmp rax, rdx
    jae 2f
    lock cmpxchg [rdi + BUCKET_MAX], rdx
    jne 1b
2:  lock add [rdi + BUCKET_TOTAL], rdx
    lock inc qword ptr [rdi + BUCKET_CALLS]
    jmp runtime_timing_end
.Lno_start:
    btr rdi, 0 /* HISTOGRAM_STACK_MAY_MOVE */
    adc edx, 0
    jz runtime_timing_end
.Lstart_lost:
    lock inc qword ptr [rdi + BUCKET_LOST * BUCKET_BYTES + BUCKET_CALLS]
    jmp runtime_timing_end
#include "tracer/x86_64/runtime_probe.inc"
.Ltime_entry:
    find_start
    rdtsc
    tag_the_time
    mov [rsi], rax
runtime_timing_end:
    pop r8
    pop rdi
    pop rsi
runtime_timing_return:
    ret
