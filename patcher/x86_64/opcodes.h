/* The few opcodes and sizes that patches are made of. */
#pragma once

enum {
    OP_PUSH = 0x68,
    OP_INT3 = 0xcc,
    OP_CALL = 0xe8,
    OP_JUMP = 0xe9,
    OP_HOP = 0xeb,
    PREFIX_DS = 0x3e, /* does nothing */
    PREFIX_GS = 0x65,
    PREFIX_LOCK = 0xf0,
};

enum {
    TRAP_SIZE = 1,
    HOP_SIZE = 2,
    SYSCALL_SIZE = 2,
    RELAY_SIZE = 4,
    JUMP_SIZE = 5,
    RED_ZONE = 128,
};
