/* Would a cache help? Gives each function a small one, keyed by its first argument, and counts the hits.
 * Only the argument's value is compared, not what it may point to.
 *
 *     tripline record --hook 'lookup*=repeats.so' -- ./app */
#include <tripline_hook.h>

#define FUNCTIONS 1024
#define KEY_BITS 8

static uint64_t caches[FUNCTIONS][1 << KEY_BITS];
static uint64_t caches_taken;

void tripline_init(struct tripline_point *point)
{
    point->state = __atomic_fetch_add(&caches_taken, 1, __ATOMIC_RELAXED);
}

void tripline_entry(struct tripline_point *point, const struct tripline_registers *registers)
{
    if (point->state >= FUNCTIONS) {
        tripline_add(point, "no cache left", 1);
        return;
    }
    uint64_t key = ~registers->rdi; /* so that an empty slot is no hit for 0 */
    uint64_t *slot = &caches[point->state][key * 0x9e3779b97f4a7c15 >> (64 - KEY_BITS)];
    tripline_add(point, __atomic_exchange_n(slot, key, __ATOMIC_RELAXED) == key ? "hits" : "misses", 1);
}
