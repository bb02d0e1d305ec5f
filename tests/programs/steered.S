/* Functions for steered.c that keep a thread in their first five bytes. */
#include "shapes.inc"

	WALL
/* Adds to *rdi until *rsi is set. */
CROWDED spinner
1:	inc qword ptr [rdi]
	cmp byte ptr [rsi], 0
	je 1b
	ret
END spinner
	WALL

/* read() */
CROWDED reader
	xor eax, eax
	syscall
	BUSY 1
	ret
END reader
	WALL
