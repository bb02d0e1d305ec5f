/* A 32-bit program that needs no 32-bit libraries: it greets, waits for input and exits with 7. */
    .globl _start
    .text
_start:
    mov $4, %eax /* write */
    mov $1, %ebx
    mov $greeting, %ecx
    mov $6, %edx
    int $0x80
    mov $3, %eax /* read */
    xor %ebx, %ebx
    mov $1, %edx
    int $0x80
    mov $1, %eax /* exit */
    mov $7, %ebx
    int $0x80

    .data
greeting:
    .ascii "hello\n"
