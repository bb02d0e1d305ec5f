/* Functions whose first bytes are awkward to patch. */
#include "shapes.inc"

/* Short functions */

FUNCTION only_ret
	ret
END only_ret

FUNCTION short_padded
	lea eax, [rdi + 1]
	ret
END short_padded

FUNCTION short_unpadded
	lea eax, [rdi + 2]
	ret
END short_unpadded
CROWDED short_neighbour
	lea eax, [rdi + 3]
	ret
END short_neighbour
	ROOM

	WALL
CROWDED short_crowded
	lea eax, [rdi + 4]
	ret
END short_crowded
CROWDED only_ret_crowded
	ret
END only_ret_crowded
	WALL

FUNCTION falls_through
	inc edi
END falls_through
CROWDED fallen_into
	lea rax, [rdi + 1000]
	ret
END fallen_into
	ROOM

FUNCTION never_called
	lea rax, [rdi + 2000]
	ret
END never_called

/* Branches into bytes 1 to 4 */

FUNCTION branch_to_byte_2
	xor eax, eax
1:	add rax, rdi
	dec rdi
	jnz 1b
	ret
END branch_to_byte_2
	ROOM

FUNCTION branch_to_byte_1
	SAVE rbx
1:	lea rax, [rdi + 9]
	dec rdi
	jnz 1b
	RESTORE rbx
	ret
END branch_to_byte_1
	ROOM

	WALL
CROWDED far_branch_to_byte_2
	xor eax, eax
1:	add rax, rdi
	BUSY 60
	dec rdi
	jnz 1b
	ret
END far_branch_to_byte_2

CROWDED crowded_branch_to_byte_2
	xor eax, eax
1:	add rax, rdi
	dec rdi
	jnz 1b
	ret
END crowded_branch_to_byte_2

CROWDED crowded_shared_tail
	mov rax, rdi
.Lcrowded_tail:
	add rax, 8
	ret
END crowded_shared_tail
	WALL

FUNCTION shared_tail
	mov rax, rdi
.Ltail:
	add rax, 7
	ret
END shared_tail
	ROOM

FUNCTION joins_tail
	lea rax, [rdi + rdi]
	test dil, 1
	jz .Ltail
	jmp .Lcrowded_tail
END joins_tail

FUNCTION table_to_byte_2
	xor eax, eax
.Lagain:
	add rax, rdi
	dec rdi
	setz cl
	movzx ecx, cl
	cmp ecx, 1
	ja .Ldone
	lea rdx, [rip + .Ltable]
	movsxd rcx, dword ptr [rdx + rcx * 4]
	add rcx, rdx
	jmp rcx
.Ldone:
	ret
END table_to_byte_2
	ROOM

FUNCTION table_to_byte_0
.Lstart:
	dec rdi
	setz cl
	movzx ecx, cl
	cmp ecx, 1
	ja .Lend
	lea rdx, [rip + .Ltable_0]
	movsxd rcx, dword ptr [rdx + rcx * 4]
	add rcx, rdx
	jmp rcx
.Lend:
	mov eax, 5
	ret
END table_to_byte_0

	.section .rodata
	.p2align 2
.Ltable:
	.long .Lagain - .Ltable, .Ldone - .Ltable
.Ltable_0:
	.long .Lstart - .Ltable_0, .Lend - .Ltable_0
	.text

FUNCTION pad_at_byte_3
	.cfi_personality 0x9b, .Lpersonality
	.cfi_lsda 0x1b, .Lcall_sites
	SAVE rbx
	jmp .Lcall
.Lpad:
	inc qword ptr [rip + pads_run]
	mov rdi, rax
	call _Unwind_Resume@PLT
.Lcall:
	call rdi
.Lcalled:
	RESTORE rbx
	ret
END pad_at_byte_3
	ROOM

	.section .gcc_except_table, "a"
.Lcall_sites:
	.byte 0xff, 0xff, 1, 8
	.uleb128 .Lpad - pad_at_byte_3, .Lcall - .Lpad, 0, 0
	.uleb128 .Lcall - pad_at_byte_3, .Lcalled - .Lcall, .Lpad - pad_at_byte_3, 0
	.text

/* Loops to byte 0 */

	.macro COUNTDOWN name, busy
1:	add rsi, rdi
	BUSY \busy
	dec rdi
	jnz 1b
	mov rax, rsi
	ret
END \name
	.endm

FUNCTION tight_loop
1:	dec edi
	jnz 1b
	mov rax, rsi
	ret
END tight_loop

FUNCTION short_loop
	COUNTDOWN short_loop, 0
	ROOM
FUNCTION long_loop
	COUNTDOWN long_loop, 60
FUNCTION marked_loop
1:	endbr64
	add rsi, rdi
	dec rdi
	jnz 1b
	mov rax, rsi
	ret
END marked_loop
	ROOM
	WALL
CROWDED crowded_loop
	COUNTDOWN crowded_loop, 12
	WALL

	.macro CALLING_LOOP name
1:	SAVE rdi
	SAVE rsi
	SAVE rsi
	call rsi
	RESTORE rsi
	RESTORE rsi
	RESTORE rdi
	dec rdi
	jnz 1b
	ret
END \name
	.endm

CROWDED crowded_calling_loop
	CALLING_LOOP crowded_calling_loop
	WALL
FUNCTION calling_loop
	CALLING_LOOP calling_loop
	ROOM

FUNCTION spin_while_zero
1:	mov byte ptr [rsi], 1
	cmp byte ptr [rdi], 0
	je 1b
	ret
END spin_while_zero
	ROOM

FUNCTION recursive
	dec rdi
	jz 1f
	SAVE rdi
	call recursive
	RESTORE rdi
1:	mov rax, rdi
	ret
END recursive

FUNCTION ping
	dec rdi
	jmp pong
END ping

FUNCTION pong
	mov rax, rdi
	test rdi, rdi
	jnz ping
	ret
END pong
	ROOM

/* Displaced instructions */

FUNCTION rip_load
	mov rax, [rip + .Lnumber]
	ret
END rip_load

FUNCTION rip_immediate
	imul rax, [rip + .Lnumber], 1000
	ret
END rip_immediate

FUNCTION rip_word
	cmp word ptr [rip + .Lnumber], 0x1234
	sete al
	movzx eax, al
	ret
END rip_word

FUNCTION rip_vector
	pshufd xmm0, [rip + .Lnumber], 0x4e
	movq rax, xmm0
	ret
END rip_vector

FUNCTION rip_second
	mov eax, edi
	add rax, [rip + .Lnumber]
	ret
END rip_second

FUNCTION rip_jump
	jmp [rip + .Lpointer]
END rip_jump

FUNCTION jcc_second
	test edi, edi
	jz 1f
	mov eax, 11
	ret
1:	mov eax, 22
	ret
END jcc_second

FUNCTION jrcxz_first
	jrcxz 1f
	mov eax, 33
	ret
1:	mov eax, 44
	ret
END jrcxz_first

FUNCTION loop_second
	mov ecx, edi
	loop 1f
	mov eax, 55
	ret
1:	mov eax, 66
	ret
END loop_second

FUNCTION syscall_second
	mov eax, ecx
	syscall
	ret
END syscall_second

	WALL
CROWDED crowded_syscall
	mov eax, ecx
	syscall
	ret
END crowded_syscall
	WALL

FUNCTION return_address
	mov rax, [rsp]
	ret
END return_address

	.macro CALLER name, call:vararg
	\call
	lea rdx, [rip + \name]
	sub rax, rdx
	ret
END \name
	.endm

FUNCTION call_first
	CALLER call_first, call return_address
FUNCTION call_register
	CALLER call_register, call rdi
FUNCTION call_rip
	CALLER call_rip, call [rip + .Lpointer_to_return_address]
FUNCTION call_stack
	CALLER call_stack, call [rsp + 8]

FUNCTION call_second
	SAVE rbx
	call rdi
	RESTORE rbx
	ret
END call_second
	ROOM

	WALL
CROWDED crowded_call
	SAVE rbx
	call return_address
	RESTORE rbx
	lea rdx, [rip + crowded_call]
	sub rax, rdx
	ret
END crowded_call
	WALL

FUNCTION marked
	endbr64
	lea rax, [rdi + 3000]
	ret
END marked

/* A table of functions that no thread has called yet */

	.macro FRESH
FUNCTION fresh_\@
	SAVE rbx
	lea eax, [rdi + 1]
	RESTORE rbx
	ret
END fresh_\@
	.pushsection .data
	.quad fresh_\@
	.popsection
	.endm

	.data
	.p2align 4
.Lnumber:
	.quad 0x1234, 0x5678
.Lpointer:
	.quad rip_load
.Lpointer_to_return_address:
	.quad return_address
.Lpersonality:
	.quad __gcc_personality_v0
LABEL pads_run
	.quad 0
LABEL fresh
	.text
	.rept 100
	FRESH
	.endr
