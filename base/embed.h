/* Puts a file of the source tree into the program, as a string. The Makefile rebuilds a room when one of its
 * .sql files changes. */
#pragma once

#define EMBED(name, path)                                                                      \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection\n"); \
    extern const char name[] __attribute__((visibility("hidden")))
