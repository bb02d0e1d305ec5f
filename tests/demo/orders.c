/* A shop that serves orders until it is killed. It has two problems, which take a similar share of its time
 * and look alike to a sampler: sign_receipt is slow, and sku_compare is fast but called far too often. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>

/* Keeps a function whole and under its own name, as if it came from another file. */
#if __has_attribute(noipa)
#define SEPARATE __attribute__((noipa))
#else
#define SEPARATE __attribute__((noinline))
#endif

enum {
    PRODUCTS = 4000,
    ITEMS_PER_ORDER = 10,
    SIGNATURE_ROUNDS = 100000,
};

static struct product {
    char sku[16];
    uint64_t cents;
} catalog[PRODUCTS];

static volatile uint64_t last_receipt;

static SEPARATE int sku_compare(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return *a - *b;
}

/* The catalog is sorted, and yet this reads it from the start. */
static SEPARATE uint64_t find_price(const char *sku)
{
    for (size_t i = 0; i < PRODUCTS; i++)
        if (sku_compare(catalog[i].sku, sku) == 0)
            return catalog[i].cents;
    return 0;
}

static SEPARATE uint64_t sign_receipt(uint64_t total)
{
    for (unsigned round = 0; round < SIGNATURE_ROUNDS; round++)
        total = (total ^ (total >> 29)) * 0x9e3779b97f4a7c15U + round;
    return total;
}

static SEPARATE void serve_order(uint64_t order)
{
    uint64_t total = 0;
    for (uint64_t item = 0; item < ITEMS_PER_ORDER; item++)
        total += find_price(catalog[(order * 7919 + item * 401) % PRODUCTS].sku);
    last_receipt = sign_receipt(total);
}

int main(void)
{
    /* Under Yama, Ubuntu's default, only an ancestor may attach unless the process allows it. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
    for (unsigned i = 0; i < PRODUCTS; i++) {
        snprintf(catalog[i].sku, sizeof catalog[i].sku, "SKU-%05u", i);
        catalog[i].cents = 100 + i;
    }
    puts("open");
    fflush(stdout);
    for (uint64_t order = 0;; order++)
        serve_order(order);
}
