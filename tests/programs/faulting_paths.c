/* Takes page faults in 4,096 different stacks: faulting_paths FAULTS */
#include <stdlib.h>
#include <sys/mman.h>

#define APART __attribute__((noinline))
#define PAGE_BYTES 4096
#define PAGES 256
#define LEVELS 12

static char *memory;

APART void descend(long path, int levels);

APART void go_left(long path, int levels)
{
    descend(path, levels);
}

APART void go_right(long path, int levels)
{
    descend(path, levels);
    __asm__ volatile("nop");
}

void descend(long path, int levels)
{
    if (levels)
        (path >> (levels - 1) & 1 ? go_left : go_right)(path, levels - 1);
    else
        ((volatile char *)memory)[path % PAGES * PAGE_BYTES] = 1;
}

int main(int argc, char **argv)
{
    size_t size = (size_t)PAGES * PAGE_BYTES;
    memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long fault = 0, faults = argc > 1 ? strtol(argv[1], NULL, 10) : 0; fault < faults; fault++) {
        if (fault % PAGES == 0)
            madvise(memory, size, MADV_DONTNEED);
        descend(fault, LEVELS);
    }
    return 0;
}
