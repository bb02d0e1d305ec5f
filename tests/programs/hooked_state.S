/* run_with_state(flags) sets every register and the red zone, calls `keeps`, and stores what is left. */
	.intel_syntax noprefix
#define GENERAL rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
#define NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define ROOM .nops 5

	.text
	.globl run_with_state
	.type run_with_state, @function
run_with_state:
	.irp name, rbx, rbp, r12, r13, r14, r15, 0x5a5a
	push \name
	.endr
	.irp n, NUMBERS
	vmovdqu ymm\n, [rip + vectors_before + 32 * \n]
	.endr
	fld1
	fldl2t
	push rdi
	popfq
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	mov qword ptr [rsp - 32 - 8 * \n], 100 + \n
	.endr
	n = 0
	.irp name, GENERAL
	.ifnc \name, rsp
	movabs \name, 0x1122334455667700 + n
	.endif
	n = n + 1
	.endr
	call keeps
	n = 0
	.irp name, GENERAL
	.ifnc \name, rsp
	mov [rip + general_after + 8 * n], \name
	.endif
	n = n + 1
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	mov rax, [rsp - 32 - 8 * \n]
	mov [rip + red_zone_after + 8 * \n], rax
	.endr
	cld
	.irp n, NUMBERS
	vmovdqu [rip + vectors_after + 32 * \n], ymm\n
	.endr
	fstp qword ptr [rip + floats_after]
	fstp qword ptr [rip + floats_after + 8]
	stmxcsr [rip + floats_after + 16]
	.irp name, rax, r15, r14, r13, r12, rbp, rbx
	pop \name
	.endr
	ret
	.size run_with_state, . - run_with_state

/* One point of each kind. Control comes to the head of the loop three times. */
	.type keeps, @function
keeps:
	mov ecx, 3
1:	ROOM
	loop 1b
	movabs rcx, 0x1122334455667701
	pushfq
	pop [rip + flags_after]
	call nothing
	ROOM
	ret
	.size keeps, . - keeps

	.type nothing, @function
nothing:
	ROOM
	ret
	.size nothing, . - nothing

	.section .note.GNU-stack, "", @progbits
