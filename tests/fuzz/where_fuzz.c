/* Reads a --where condition, and applies it and its negation to a small library. */
#include "patcher/where/condition.h"
#include "tests/fuzz/code.h"

/* helper returns; side jumps to it; subject calls side in a loop; finish traps. */
#define CODE \
    "\xc3" SEPARATOR "\xeb\xfd" SEPARATOR "\xe8\xf9\xff\xff\xff\xff\xcf\x75\xf7\xc3" SEPARATOR "\x0f\x0b"
#define LEFT_OUT SIDE

static size_t count_of(const char *text, const char *characters)
{
    size_t count = 0;
    for (; *text; text++)
        count += strchr(characters, *text) != NULL;
    return count;
}

/* Chance and the clock. */
static bool may_vary(const char *text)
{
    static const char *const words[] = {"random", "julianday", "time", "epoch", "date"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* A bit for each function that it picks; none if it fails. */
static unsigned apply(const struct condition *condition, struct callgraph *graph, struct study *study)
{
    AUTO_BITSET struct bitset rows = bitset_new(0, FUNCTIONS);
    bitset_add_range(&rows, 0, FUNCTIONS);
    bitset_remove(&rows, LEFT_OUT);
    AUTO_ERROR struct error *error = condition_narrow(condition, graph, study, &rows);
    REQUIRE(!bitset_has(&rows, LEFT_OUT));
    unsigned picked = 0;
    for (unsigned i = 0; !error && i < FUNCTIONS; i++)
        picked |= (unsigned)bitset_has(&rows, i) << i;
    return picked;
}

static void check_on_library(const struct condition *condition, const struct condition *negation)
{
    static struct library library;
    AUTO_IMAGE struct image *image = image_of_code(&library, (const uint8_t *)CODE, sizeof CODE - 1);
    CLEANUP(shelf_free) struct shelf shelf = {0};
    struct study *study = shelf_add(&shelf, -1, image);
    REQUIRE(study->function_count == FUNCTIONS);
    struct program program = {0};
    VEC_PUSH(&program.members, (struct member){.study = study});
    struct callgraph *graph = callgraph_open(program);
    unsigned picked = apply(condition, graph, study);
    if (negation)
        REQUIRE(!(picked & apply(negation, graph, study)));
    callgraph_close(graph);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    /* The C library's regcomp() and regexec() take exponential time on some short expressions. */
    if (strcasestr(text, "regexp") && count_of(text, "*+?{|\\") > 4)
        return 0;
    CLEANUP(condition_free) struct condition condition = {0}, negation = {0};
    AUTO_ERROR struct error *error = condition_parse(text, &condition);
    if (error)
        return 0;
    /* Sessions keep this text, and a second --where is joined to it. */
    AUTO_FREE char *negated = text_format("not (%s)", condition.text);
    AUTO_FREE char *expected = text_format("not (%s)", condition.sql);
    AUTO_ERROR struct error *too_deep = condition_parse(negated, &negation);
    REQUIRE(too_deep ||
            (strcmp(negation.sql, expected) == 0 && negation.questions.count == condition.questions.count));
    check_on_library(&condition, too_deep || may_vary(text) ? NULL : &negation);
    return 0;
}
