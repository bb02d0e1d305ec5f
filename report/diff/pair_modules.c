#include "base/map.h"
#include "report/diff/pairing.h"

#include <ctype.h>

#define SHORTEST_HASH 8

struct couple {
    const struct side *sides;
    const struct side_module *base, *newer;
};

typedef bool likeness(struct couple couple);

static bool have_one_name(struct couple couple)
{
    return strcmp(couple.base->name, couple.newer->name) == 0;
}

/* libz.so.1.2.13, libc-2.31.so, libstd-4f3a90c1.so and python3.11 lose their numbers. */
static char *without_version(const char *name)
{
    char *plain = text_copy(name), *end = plain;
    for (const char *at = name; *at;) {
        size_t hash = at > name && at[-1] == '-' ? strspn(at, "0123456789abcdef") : 0;
        if (hash < SHORTEST_HASH && isalpha((unsigned char)*at))
            *end++ = *at;
        at += hash < SHORTEST_HASH ? 1 : hash;
    }
    *end = '\0';
    return plain;
}

static bool differ_in_version(struct couple couple)
{
    AUTO_FREE char *base = without_version(couple.base->name);
    AUTO_FREE char *newer = without_version(couple.newer->name);
    return *base && strcmp(base, newer) == 0;
}

static bool are_one_build(struct couple couple)
{
    return couple.base->build_id && couple.newer->build_id &&
           strcmp(couple.base->build_id, couple.newer->build_id) == 0;
}

/* What the linker puts into every module says nothing. */
static bool has_telling_name(const struct side_function *function)
{
    return !function->is_unnamed && function->is_countable && !strstr(function->name, "_tm_clones") &&
           strcmp(function->name, "frame_dummy") != 0 &&
           (function->name[0] != '_' || strchr(function->name, '('));
}

static struct map names_in(const struct side *side, const struct side_module *module)
{
    struct map names = {0};
    VEC_EACH (function, &side->functions)
        if (function->module == module && has_telling_name(function))
            map_put(&names, hash_bytes(0, function->name, strlen(function->name)));
    return names;
}

static bool share_most_names(struct couple couple)
{
    CLEANUP(map_free) struct map base = names_in(&couple.sides[BASE], couple.base);
    CLEANUP(map_free) struct map newer = names_in(&couple.sides[NEWER], couple.newer);
    size_t shared = 0;
    MAP_EACH (name, &base)
        shared += map_find(&newer, name->key) != NULL;
    return 4 * shared > base.count + newer.count;
}

static bool is_program(const struct side_module *module)
{
    return !strstr(module->name, ".so");
}

static bool is_last_program(const struct side *side, const struct side_module *module)
{
    VEC_EACH (other, &side->modules)
        if (other != module && !other->common_name && is_program(other))
            return false;
    return is_program(module);
}

static bool are_the_last_programs(struct couple couple)
{
    return is_last_program(&couple.sides[BASE], couple.base) &&
           is_last_program(&couple.sides[NEWER], couple.newer);
}

/* Modules of one name are one. */
static void call_all(struct side *side, const char *name, const char *common_name)
{
    VEC_EACH (module, &side->modules)
        if (strcmp(module->name, name) == 0)
            module->common_name = common_name;
}

static void pair_by(struct side sides[SIDES], likeness *are_alike)
{
    VEC_EACH (base, &sides[BASE].modules) {
        VEC_EACH (newer, &sides[NEWER].modules) {
            if (base->common_name || newer->common_name || !are_alike((struct couple){sides, base, newer}))
                continue;
            call_all(&sides[BASE], base->name, newer->name);
            call_all(&sides[NEWER], newer->name, newer->name);
        }
    }
}

static void name_the_rest(struct side sides[SIDES], bool only_pseudo)
{
    for (int side = 0; side < SIDES; side++)
        VEC_EACH (module, &sides[side].modules)
            if (!module->common_name && (!only_pseudo || module->name[0] == '['))
                module->common_name = module->name;
}

void pair_modules(struct side sides[SIDES])
{
    static likeness *const surest_first[] = {have_one_name, differ_in_version, share_most_names,
                                             are_one_build, are_the_last_programs};
    name_the_rest(sides, true);
    for (size_t i = 0; i < COUNT_OF(surest_first); i++)
        pair_by(sides, surest_first[i]);
    name_the_rest(sides, false);
}
