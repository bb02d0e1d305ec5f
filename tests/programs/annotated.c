/* Touches a known number of fresh pages on each marked line, so that samples of page-faults are exact.
 * It is built twice, the second time with -DOTHER, for a static namesake. */
#include <stdlib.h>
#include <sys/mman.h>

#define KEEP __attribute__((noipa))
#define PAGE 4096

extern volatile long total;
void other(void);

static KEEP void twin(void)
{
    total += 3;
}

#ifdef OTHER
void other(void)
{
    twin();
    total++;
}
#else
volatile long total;

static inline __attribute__((always_inline)) void poke(volatile char *page)
{
    *page = 2; /* inlined store */
}

static KEEP __attribute__((cold)) void complain(void)
{
    total--;
}

KEEP void touch(volatile char *pages, int count)
{
    for (long i = 0; i < count; i++)
        pages[i * PAGE] = 1; /* own store */
    for (long i = count; i < 3L * count; i++)
        poke(pages + i * PAGE); /* inlined call */
    if (total == 0) {
        complain();
        pages[3L * count * PAGE] = 3; /* cold store */
        complain();
    }
}

static KEEP void odd(void)
{
    total += 5;
}

static KEEP void even(void)
{
    total += 7;
}

void (*volatile handlers[])(void) = {even, odd, odd};

KEEP void dispatch(int count)
{
    for (int i = 0; i < count; i++)
        handlers[i % 3](); /* through a pointer */
    for (int i = 0; i < 11; i++)
        total += strtol("1", NULL, 10); /* through the PLT */
    twin();                             /* tail jump */
}

KEEP void lengthy(volatile char *page)
{
    __asm__ volatile(".rept 100; nop; .endr");
    *page = 1;
    __asm__ volatile(".rept 100; nop; .endr");
}

KEEP void never(void)
{
    /* serialize, vpdpbusd and a byte that is nothing, between plain instructions */
    __asm__ volatile(".byte 0x0f,0x01,0xe8; cld; .byte 0x62,0xf2,0x75,0x48,0x50,0xc2; std; .byte 0x06; cld");
}

static inline __attribute__((always_inline)) void relay(char *page)
{
    lengthy(page);
}

int main(void)
{
    char *pages = mmap(NULL, 400L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, 400L * PAGE, MADV_NOHUGEPAGE);
    total = 0;
    touch(pages, 100);          /* calls touch */
    relay(pages + 350L * PAGE); /* calls by way of a copy */
    dispatch(30);
    other();
    return 0;
}
#endif
