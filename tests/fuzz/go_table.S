/* A seed for elf_fuzz.c: two functions and the table that Go 1.20 would write for them, in a few hundred bytes. */
    .text
    .globl _start
_start:
    call second
    ret
second:
    ret
text_end:

    .section .gopclntab, "a"
    .balign 8
table:
    .long 0xfffffff1
    .byte 0, 0, 1, 8
    .quad 2, 0, _start /* functions, files, text */
    .quad names - table, depths - table, depths - table, depths - table, functions - table
names:
    .asciz "main.main"
second_name:
    .asciz "main.(*T).second"
depths:
    .byte 0
    .byte 2, second - _start, 0
    .byte 2, text_end - second, 0
    .balign 8
functions:
    .long 0, first_record - functions, second - _start, second_record - functions, text_end - _start
first_record:
    .long 0, 0, 0, 0, 1
second_record:
    .long second - _start, second_name - names, 0, 0, 4

    .section .go.buildinfo, "aw"
    .balign 8
module_data:
    .quad table, names
    .skip 20 * 8
    .quad _start
