/* Shows what the reader makes of each PAT=FILE.so, for tests/e2e/test_hook_files.py: a line that says
 * "vectors" or "general" and the pattern, or "refused" and why. */
#include "patcher/hook.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct hook hook;
        AUTO_ERROR struct error *error = hook_parse(argv[i], &hook);
        if (error) {
            printf("refused %.*s\n", (int)strcspn(error->message, "\n\r"), error->message);
            continue;
        }
        printf("%s %s\n", hook.uses_vectors ? "vectors" : "general", hook.pattern.text);
        free(hook_memory(&hook, RUN_ADDR(PAGE_BYTES)));
        hook_vec hooks = {0};
        VEC_PUSH(&hooks, hook);
        hooks_free(&hooks);
    }
    return 0;
}
