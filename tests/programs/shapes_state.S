/* Functions that depend on the state at their entry, or fault in their first bytes. */
#include "shapes.inc"

/* Live flags, registers and red zone */

FUNCTION with_flags
	push rsi
	popfq
	mov ecx, 0
	jmp rdi
END with_flags

	.macro RETURN_FLAGS name
	pushfq
	pop rax
	and eax, 0x8d5
	ret
END \name
	.endm

	.macro RETURN_ZERO_FLAG name
	setz al
	movzx eax, al
	ret
END \name
	.endm

FUNCTION reads_flags
	RETURN_FLAGS reads_flags
FUNCTION reads_flags_later
	BUSY 6
	RETURN_FLAGS reads_flags_later
FUNCTION reads_after_shift
	shl rdx, cl
	RETURN_ZERO_FLAG reads_after_shift
FUNCTION reads_after_rotate
	rol rdx, 1
	RETURN_ZERO_FLAG reads_after_rotate
FUNCTION reads_after_bit_test
	bt edx, 1
	RETURN_ZERO_FLAG reads_after_bit_test
FUNCTION reads_after_empty_compare
	repe cmpsb
	RETURN_ZERO_FLAG reads_after_empty_compare
FUNCTION reads_after_branch
	jrcxz 1f
	xor eax, eax
	ret
1:	RETURN_ZERO_FLAG reads_after_branch

FUNCTION jcc_first
	jle 1f
	mov eax, 77
	ret
1:	mov eax, 88
	ret
END jcc_first

	.p2align 4
BARE keeps_flags
	BUSY 2
	ret
BARE_END keeps_flags

FUNCTION reads_flags_after_call
	call keeps_flags
	RETURN_FLAGS reads_flags_after_call

FUNCTION fills_red_zone
	mov rcx, -16
1:	mov [rsp + rcx * 8], rcx
	inc rcx
	jnz 1b
	jmp rdi
END fills_red_zone

	.macro SUM_RED_ZONE name
	mov rcx, -16
1:	add rax, [rsp + rcx * 8]
	inc rcx
	jnz 1b
	ret
END \name
	.endm

FUNCTION sums_red_zone
	xor eax, eax
	SUM_RED_ZONE sums_red_zone
FUNCTION sums_red_zone_and_flag
	setz al
	movzx eax, al
	SUM_RED_ZONE sums_red_zone_and_flag

FUNCTION fills_registers
	value = 1
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	mov \register, value
	value = value * 3
	.endr
	movq xmm15, r11
	call sums_registers
	ret
END fills_registers

FUNCTION sums_registers
	.irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	add rax, \register
	.endr
	movq rdx, xmm15
	add rax, rdx
	ret
END sums_registers

/* Faults. Each faulting instruction is three bytes long. */

FUNCTION faults_first
	mov rax, [rdi]
	add rax, 1
	ret
END faults_first
	ROOM

FUNCTION faults_second
	SAVE rbx
	mov rax, [rdi]
	RESTORE rbx
	ret
END faults_second
	ROOM

FUNCTION faults_third
	SAVE rbx
	SAVE rbp
	mov rax, [rdi]
	RESTORE rbp
	RESTORE rbx
	ret
END faults_third
	ROOM

	WALL
CROWDED faults_crowded
	mov rax, [rdi]
	add rax, 2
	ret
END faults_crowded
	WALL

FUNCTION faults_dividing
	xor edx, edx
	div rsi
	ret
END faults_dividing
	ROOM

FUNCTION faults_illegally
	.byte 0x0f, 0xb9, 0xc0 /* ud1 eax, eax */
	add rax, 3
	ret
END faults_illegally
	ROOM
