/* Plans every site of a file and builds its stub, for tests/e2e/test_plans.py.
 *
 *   plan_dump FILE LIMITS START STUBS   prints a JSON object per site, and writes to STUBS the stubs, which
 *                                       follow one another from the hexadecimal address START
 */
#include "patcher/stub.h"

#include <fcntl.h>
#include <inttypes.h>

/* Reads as no-ops, so that a disassembler stays in step. */
#define WATCHER UINT64_C(0x9090909090909090)

static void print_stub(const struct stub *stub)
{
    static const char *const kinds[] = {
        [MARK_START] = "start",     [MARK_OVERHEAD] = "overhead",   [MARK_MOVED] = "moved",
        [MARK_PUSHED] = "pushed",   [MARK_LEAVING] = "leaving",     [MARK_TRAPPED] = "trapped",
        [MARK_PASSING] = "passing", [MARK_UNCOUNTED] = "uncounted", [MARK_COUNTED] = "counted",
        [MARK_TAIL] = "tail",       [MARK_LOOKING] = "looking"};
    static const char *const phases[] = {
        [PHASE_ISLAND] = "island", [PHASE_REDIRECT] = "redirect", [PHASE_SITE] = "site",
        [PHASE_RELAY] = "relay",   [PHASE_SWITCH] = "switch",     [PHASE_CALLER] = "caller"};
    printf("\"size\": %u, \"switch_at\": %u, \"marks\": [", stub->size, stub->switch_at);
    VEC_EACH (mark, &stub->marks)
        printf("%s[%u, \"%s\", %" PRIu64 "]", mark == stub->marks.items ? "" : ", ", mark->offset,
               kinds[mark->kind], mark->original.value);
    printf("], \"edits\": [");
    VEC_EACH (edit, &stub->edits) {
        printf("%s[%" PRIu64 ", \"%s\", \"", edit == stub->edits.items ? "" : ", ", edit->address.value,
               phases[edit->phase]);
        for (size_t i = 0; i < edit->length; i++)
            printf("%02x", edit->after[i]);
        printf("\"]");
    }
    puts("]}");
}

static bool dump_site(struct planner *planner, const struct plan *plan, struct stub_place *place, FILE *stubs)
{
    AUTO_STUB struct stub stub = {0};
    if (!stub_build(planner, plan, place, &stub))
        return false;
    const struct site *site = plan->site;
    printf("{\"at\": %" PRIu64 ", \"entry\": %" PRIu64 ", \"end\": %" PRIu64 ", \"stub\": %" PRIu64
           ", \"counts\": %d, \"counts_last\": %d, \"moved\": %u, \"copied\": %u, ",
           site->at.value, site->function->address.value,
           site->function->address.value + site->function->size, place->start.value, site->counts,
           plan->counts_last, plan->moved, plan->copied);
    print_stub(&stub);
    place->start = run_plus(place->start, stub.size);
    return fwrite(stub.code, 1, stub.size, stubs) == stub.size;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    AUTO_CLOSE int fd = open(argv[1], O_RDONLY);
    AUTO_FCLOSE FILE *stubs = fopen(argv[4], "w");
    AUTO_IMAGE struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open(fd, argv[1], NULL, &image);
    if (error || !stubs)
        return 1;
    AUTO_VEC site_vec sites = {0};
    sites_find(image, &(struct selection){0}, 0, &sites);
    struct planner *planner = NULL;
    if ((error = planner_create(image, &sites, &planner)))
        return 1;
    struct stub_place place = {.start = RUN_ADDR(strtoull(argv[3], NULL, 16)), .counter = 0x1000};
    for (size_t i = 0; i < WATCH_KINDS; i++)
        place.watchers[i] = RUN_ADDR(WATCHER);
    bool is_whole = true;
    VEC_EACH (site, &sites) {
        const struct plan *plan = planner_plan(planner, site, (unsigned)strtoul(argv[2], NULL, 10));
        if (plan->method != METHOD_NONE)
            is_whole &= dump_site(planner, plan, &place, stubs);
    }
    planner_free(planner);
    return !is_whole;
}
