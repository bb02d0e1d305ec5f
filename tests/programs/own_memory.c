/* A program that has its own plans for its address space and its code. */
#include "tally.h"

#include <fcntl.h>
#include <link.h>
#include <stdint.h>

#define MIB (1L << 20)
#define ALL_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)

typedef long function(long);

OPAQUE long mix(long n)
{
    return (n * 2654435761 ^ n >> 3) % 1000003;
}

OPAQUE long mix_later(long n)
{
    return (n * 40503 ^ n >> 5) % 999983;
}

static void work(void)
{
    long sum = 0;
    for (long i = 0; i < 1000; i++)
        sum += CALL(mix, i);
    SHOW(sum);
}

static void *work_in_thread(void *unused)
{
    work();
    return unused;
}

/* Addresses that loaders, emulators and sanitizers take for granted. */
static void map_fixed_once(void)
{
    static const uintptr_t addresses[] = {0x10000,    0x100000,   0x1000000,  0x8048000,   0x10000000,
                                          0x40000000, 0x70000000, 0x7fff8000, 0x100000000, 0x600000000000};
    const size_t size = 16 * PAGE;
    work();
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        char *memory = mmap((void *)addresses[i], size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        MUST(memory != MAP_FAILED);
        work();
        SHOW(CALL(mix_later, 1));
        printf("%p is untouched: %d\n", memory, !memory[0] && !memcmp(memory, memory + 1, size - 1));
    }
}

static void map_fixed(void)
{
    run_twice(map_fixed_once);
}

static void grow_heap_once(void)
{
    for (int i = 0; i < 12; i++) {
        char *more = sbrk(256 * MIB);
        MUST(more != (void *)-1);
        more[0] = 1;
        /* Unmapped again so that it is never more than a machine would promise. */
        MUST(munmap((void *)(((uintptr_t)more + PAGE) & -PAGE), 255 * MIB) == 0);
        run_in_threads(1, work_in_thread);
    }
}

static void grow_heap(void)
{
    run_twice(grow_heap_once);
}

OPAQUE long descend(long depth)
{
    volatile char room[PAGE];
    room[0] = 1;
    return (depth ? CALL(descend, depth - 1) : 0) + room[0];
}

static void grow_stack_once(void)
{
    SHOW(CALL(descend, 1800));
}

static void grow_stack(void)
{
    run_twice(grow_stack_once);
}

/* Opaque, so that the code does not show which function is read. */
OPAQUE function *copy_of(function *original)
{
    return (function *)memcpy(map_anywhere(PAGE, ALL_ACCESS), (void *)original, 128);
}

static void copy_once(void)
{
    SHOW(copy_of(mix)(77));
    work();
    SHOW(copy_of(mix)(78));
    work();
}

static void copy(void)
{
    run_twice(copy_once);
}

static void keep_copy(void)
{
    next_checkpoint();
    work();
    function *kept = copy_of(mix_later);
    next_checkpoint();
    SHOW(kept(79));
}

static struct {
    char *start;
    size_t size;
    off_t offset;
} text;

static int find_text(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        text.start = (char *)(program->dlpi_addr + (segment->p_vaddr & -PAGE));
        text.size = (segment->p_vaddr % PAGE + segment->p_memsz + PAGE - 1) & -PAGE;
        text.offset = (off_t)(segment->p_offset & -PAGE);
    }
    return 1;
}

static void map_again(void)
{
    int file = open("/proc/self/exe", O_RDONLY);
    for (int i = 0; i < 3; i++) {
        char *again = mmap(NULL, text.size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, text.offset);
        MUST(again != MAP_FAILED);
        if (i < 2)
            next_checkpoint();
        SHOW(((function *)(again + ((char *)mix_later - text.start)))(80));
        work();
    }
}

/* As huge-page loaders do. */
static void move_text(void)
{
    void *moved = memcpy(map_anywhere(text.size, PROT_READ | PROT_WRITE), text.start, text.size);
    MUST(mprotect(moved, text.size, PROT_READ | PROT_EXEC) == 0);
    MUST(mremap(moved, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) == text.start);
}

static void remap_first(void)
{
    move_text();
    run_twice(work);
}

static void remap_later_once(void)
{
    work();
    move_text();
    work();
    SHOW(CALL(mix_later, 2));
}

static void remap_later(void)
{
    run_twice(remap_later_once);
}

/* The copy is taken before a function's first call, and put in place after it. */
static void remap_stale_once(void)
{
    void *moved = memcpy(map_anywhere(text.size, ALL_ACCESS), text.start, text.size);
    work();
    MUST(mremap(moved, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) == text.start);
    work();
}

static void remap_stale(void)
{
    run_twice(remap_stale_once);
}

/* The file's own bytes come back, without any patch. */
static void reload_text_once(void)
{
    work();
    MUST(mmap(text.start, text.size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
              open("/proc/self/exe", O_RDONLY), text.offset) == text.start);
    work();
}

static void reload_text(void)
{
    run_twice(reload_text_once);
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {
        {"map_fixed", map_fixed},     {"grow_heap", grow_heap},
        {"grow_stack", grow_stack},   {"copy", copy},
        {"keep_copy", keep_copy},     {"map_again", map_again},
        {"remap_first", remap_first}, {"remap_later", remap_later},
        {"remap_stale", remap_stale}, {"reload_text", reload_text},
    };
    dl_iterate_phdr(find_text, NULL);
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
