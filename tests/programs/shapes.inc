/* Macros for functions written by hand. */
	.intel_syntax noprefix
	.section .note.GNU-stack, "", @progbits
	.text

	.macro BARE name
	.globl \name
	.type \name, @function
\name:
	.endm

	.macro BARE_END name
	.size \name, . - \name
	.endm

	.macro CROWDED name
	BARE \name
	.cfi_startproc
	.endm

	.macro FUNCTION name
	.p2align 4
	CROWDED \name
	.endm

	.macro END name
	.cfi_endproc
	BARE_END \name
	.endm

	.macro LABEL name
	.globl \name
\name:
	.endm

	.macro SAVE register
	push \register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
	.endm

	.macro RESTORE register
	pop \register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
	.endm

	/* Three bytes each, and no padding. */
	.macro BUSY count
	.rept \count
	mov r11, rdi
	.endr
	.endm

	/* Keeps padding out of a short jump's reach. */
	.macro WALL
	CROWDED wall_\@
	BUSY 50
	ret
	END wall_\@
	.endm

	/* Leaves room for islands. */
	.macro ROOM
	.fill 24, 1, 0xcc
	.endm
