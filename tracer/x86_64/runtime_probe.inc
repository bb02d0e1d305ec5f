/* ---- Recording a probe's hit; part of runtime_timing.inc, whose way in and out it shares. eax is the hit's id, and
 * ecx the number of values above the return address. A signal handler may record a hit in the middle of this one. */

#define VALUES (4 * 8)

.Lprobe:
    mov r8d, [rip + HEADER + HEADER_HIT_BYTES]
    test r8d, r8d
    jz runtime_timing_end
    mov esi, eax
    mov rdi, [rip + HEADER + HEADER_HOME]
    cmp byte ptr [rip + HEADER + HEADER_IS_SHARED], 0
    jne .Lshared_ring
    mov rdi, gs:[rdi + HOME_SLAB + SLAB_RING]
.Lhas_ring:
    test rdi, rdi
    jz runtime_timing_end
    mov rax, [rdi + RING_HEAD]
1:  mov rdx, rax
    sub rdx, [rdi + RING_TAIL]
    cmp rdx, RING_BYTES
    jge .Lring_full
    lea rdx, [rax + r8]
    lock cmpxchg [rdi + RING_HEAD], rdx
    jne 1b
    mov r8, rax
    and eax, RING_BYTES - 1
    lea rdi, [rdi + rax + RING_HITS]
    mov [rdi], esi
    jecxz 3f
2:  mov rax, [rsp + rcx * 8 + VALUES - 8]
    mov [rdi + rcx * 8 + 8], rax
    dec ecx
    jnz 2b
3:  rdtsc
    mov [rdi + 8], eax
    mov [rdi + 12], edx
    shr r8, 5
    or r8d, HIT_IS_WHOLE
    mov [rdi + 4], r8d
    jmp runtime_timing_end
.Lshared_ring:
    mov rdi, [rdi + HOME_SLAB + SLAB_RING]
    jmp .Lhas_ring
.Lring_full:
    and esi, RING_PROBE_MASK
    lock inc qword ptr [rdi + rsi * 8 + RING_DROPPED]
    jmp runtime_timing_end
