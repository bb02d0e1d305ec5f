/* A symbol: its name, the shorter forms of that, and its scope. */
#include "image/demangle.h"
#include "image/name.h"
#include "image/scope.h"
#include "tests/fuzz/fuzz.h"

#define ALL_PARTS 63U
#define LONGEST_SHORTENED 4096 /* a longer name only slows the search */

static void check_shorter_forms(const char *name)
{
    static const unsigned choices[] = {
        0,          NAME_RETURN_TYPE,   NAME_ARGUMENTS, NAME_PARAMETERS, NAME_QUALIFIERS,
        NAME_CLONE, NAME_OWN_ARGUMENTS, ALL_PARTS};
    AUTO_FREE char *form = text_copy(name);
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        name_without(name, choices[i], form);
        const char *rest = name; /* a form only leaves characters out */
        for (const char *at = form; *at; at++, rest++)
            REQUIRE((rest = strchr(rest, *at)));
        REQUIRE(choices[i] || strcmp(form, name) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *symbol = fuzz_text(data, size);
    AUTO_FREE char *name = demangle(symbol);
    REQUIRE(demangle_may_change(symbol) || strcmp(name, symbol) == 0);
    if (strlen(name) > LONGEST_SHORTENED)
        return 0;
    check_shorter_forms(name);
    for (int is_go = 0; is_go <= 1; is_go++) {
        AUTO_SCOPE struct scope scope =
            scope_of(&(struct scopes){0}, &(struct image_function){.symbol = symbol, .is_go = is_go});
        REQUIRE(strlen(scope.namespace) + strlen(scope.class) <= strlen(is_go ? symbol : name));
    }
    return 0;
}
