#include "tracer/space/memory.h"

#include "base/proc.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

struct error *memory_open(pid_t tid, struct memory *memory)
{
    *memory = (struct memory){.fd = proc_open(tid, "mem", O_RDWR)};
    return memory->fd < 0 ? error_errno("cannot open the memory of process %d", tid) : NULL;
}

void memory_close(struct memory *memory)
{
    cleanup_close(&memory->fd);
    memory->fd = -1;
}

size_t memory_read_some(struct memory memory, run_addr address, void *bytes, size_t size)
{
    if (memory.stopped && size > PAGE_BYTES &&
        process_vm_readv(memory.stopped, &(struct iovec){bytes, size}, 1,
                         &(struct iovec){(void *)address.value, size}, 1, 0) == (ssize_t)size)
        return size;
    ssize_t got = pread(memory.fd, bytes, size, (off_t)address.value);
    return got > 0 ? (size_t)got : 0;
}

bool memory_read(struct memory memory, run_addr address, void *bytes, size_t size)
{
    return memory_read_some(memory, address, bytes, size) == size;
}

bool memory_write(struct memory memory, run_addr address, const void *bytes, size_t size)
{
    return pwrite(memory.fd, bytes, size, (off_t)address.value) == (ssize_t)size;
}

void memory_unshare(struct memory memory, run_addr address, uint8_t original)
{
    uint8_t found = 0;
    if (memory_read(memory, address, &found, 1) && found == original)
        memory_write(memory, address, &original, 1);
}

void code_reader_begin(struct code_reader *reader, struct memory memory)
{
    reader->memory = memory;
    reader->size = 0;
}

/* The first read is short, as it is often the only one. So is one that goes back. */
bool code_reader_matches(struct code_reader *reader, run_addr address, const uint8_t *expected, uint8_t size)
{
    if (!reader->size || address.value < reader->start.value ||
        address.value + size > reader->start.value + reader->size) {
        bool goes_on = reader->size && address.value > reader->start.value;
        size_t wanted =
            goes_on && reader->size < sizeof reader->bytes / 4 ? reader->size * 4 : sizeof reader->bytes;
        reader->start = address;
        reader->size = memory_read_some(reader->memory, address, reader->bytes,
                                        goes_on && wanted > size ? wanted : UINT8_MAX);
    }
    size_t offset = address.value - reader->start.value;
    return offset + size <= reader->size && memcmp(reader->bytes + offset, expected, size) == 0;
}
