/* Functions for hot.c, on pages of their own. */
#include "shapes.inc"

	.p2align 12
/* 2 * *pointer + 1. Its call begins in the last byte that a jump covers. */
	WALL
CROWDED relayed
	SAVE rbx
	mov rbx, [rdi]
	call leaf
	add rax, rbx
	RESTORE rbx
	ret
END relayed
	WALL

	.p2align 12
/* *pointer + 1 */
FUNCTION leaf
	mov rax, [rdi]
	add rax, 1
	ret
END leaf

	.p2align 12
/* 2 * *pointer + 2, by a call that is far from its entry, and a tail jump. */
FUNCTION caller
	SAVE rbx
	BUSY 4
LABEL hot_call
	call relayed
	RESTORE rbx
LABEL hot_jump
	{disp32} jmp add_one
END caller

FUNCTION add_one
	BUSY 1
	add rax, 1
	ret
END add_one
	.p2align 12
