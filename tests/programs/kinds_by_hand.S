/* The hand-written part of kinds.c: code with little to describe it, and data that looks like code. */
#include "shapes.inc"

	.macro LIKE_CODE
	.byte 0x50, 0x58, 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc
	.endm

	.p2align 4
BARE sizeless
	test dil, 1
	jz 1f
	lea eax, [rdi + 1]
	ret
1:	lea eax, [rdi + 2]
	ret

	.p2align 4
LABEL untyped
	lea rax, [rdi + 300]
	ret

	.p2align 4
BARE without_fde
	lea rax, [rdi + 400]
	ret
BARE_END without_fde

	.p2align 4
LABEL untyped_table
	LIKE_CODE

/* Too short for a jump, and what follows only looks like padding. */
FUNCTION before_data
	mov eax, edi
	ret
END before_data
	.type typed_table, @object
LABEL typed_table
	.fill 16, 1, 0x90
	.size typed_table, 16

BARE mistyped_table
	.long 1, 2, 3, 4
BARE_END mistyped_table
