/* Functions are paired in passes, from the surest key to the loosest. Each pass groups those that are left by
 * a key, and a group with functions of both sides becomes a pair.
 *
 * The key has the demangled name and not the symbol, in which Rust puts a hash that changes with the build.
 * Clones are one function, as their numbers change too. So do their kinds, and whether there are any. */
#include "base/map.h"
#include "image/name.h"
#include "report/diff/pairing.h"

#define WHOLE_PATH UINT32_MAX

enum identity {
    BY_NAME,
    BY_ADDRESS,    /* in one build, of which a side may lack the symbols */
    BY_BARE_NAME,  /* its parameters have changed */
    BY_NAME_ALONE, /* it has moved to another module */
    BY_MODULE,     /* nothing tells the unnamed functions of two builds apart */
};

struct pass {
    enum identity identity;
    uint32_t path_parts; /* how many of the source file's last ones count, as build folders differ */
    bool takes_all;      /* also groups of one side */
};

struct candidate {
    struct side_function *function;
    enum side_index side;
    uint64_t module_hash, name_hash, key;
};

struct group {
    size_t members[SIDES], pair;
    bool has_unnamed;
};

typedef VEC(struct candidate) candidate_vec;

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text) + 1);
}

static char *name_lacking(const struct side_function *function, unsigned parts)
{
    char *name = text_copy(function->name);
    if (parts != NAME_CLONE || strchr(name, '.'))
        name_without(function->name, parts, name);
    return name;
}

char *function_stem(const struct side_function *function)
{
    return name_lacking(function, NAME_CLONE);
}

bool function_is_part(const struct side_function *function)
{
    const char *part = strstr(function->name, ".part.");
    return part && strspn(part + strlen(".part."), "0123456789") > 0;
}

/* C++'s deleting destructor has the name of the plain one, which it calls. */
static uint64_t hash_of_name(const struct side_function *function)
{
    AUTO_FREE char *stem = function_stem(function);
    return hash_text(function->symbol && strstr(function->symbol, "D0Ev") && strchr(stem, '~'), stem);
}

static const char *path_end(const char *path, size_t parts)
{
    const char *start = path + strlen(path);
    for (; parts && start > path; start--)
        if (start[-1] == '/' && --parts == 0)
            break;
    return start;
}

static uint64_t key_by_bare_name(const struct candidate *candidate)
{
    AUTO_FREE char *bare = name_lacking(candidate->function, NAME_PARAMETERS | NAME_RETURN_TYPE | NAME_CLONE);
    return hash_text(candidate->module_hash, bare);
}

/* 0 if the pass is not for this function. */
static uint64_t key_of(const struct candidate *candidate, struct pass pass)
{
    const struct side_function *function = candidate->function;
    const char *build_id = function->module->build_id;
    if (pass.identity == BY_ADDRESS)
        return build_id && function->is_countable ? hash_text((uint64_t)function->address, build_id) : 0;
    if (function->is_unnamed != (pass.identity == BY_MODULE))
        return 0;
    if (pass.identity == BY_MODULE)
        return candidate->module_hash;
    if (pass.identity == BY_NAME_ALONE)
        return function->calls > 0 ? candidate->name_hash : 0;
    if (pass.identity == BY_BARE_NAME)
        return key_by_bare_name(candidate);
    return hash_text(candidate->module_hash + candidate->name_hash,
                     path_end(function->file ? function->file : "", pass.path_parts));
}

static bool makes_a_pair(const struct group *group, struct pass pass)
{
    if (pass.identity == BY_BARE_NAME || pass.identity == BY_NAME_ALONE)
        return group->members[BASE] == 1 && group->members[NEWER] == 1;
    if (pass.identity == BY_ADDRESS && !group->has_unnamed)
        return false;
    return pass.takes_all || (group->members[BASE] && group->members[NEWER]);
}

/* Takes those that it pairs out of the list. */
static void run_pass(candidate_vec *left, struct pass pass, size_t *pairs)
{
    CLEANUP(map_free) struct map places = {0};
    AUTO_FREE struct group *groups = alloc_zeroed(left->count + 1, sizeof *groups);
    VEC_EACH (candidate, left) {
        candidate->key = key_of(candidate, pass);
        union map_value *place = map_put(&places, candidate->key);
        if (!place->number)
            place->number = places.count;
        groups[place->number].members[candidate->side]++;
        groups[place->number].has_unnamed |= candidate->function->is_unnamed;
    }
    size_t kept = 0;
    VEC_EACH (candidate, left) {
        struct group *group = &groups[map_put(&places, candidate->key)->number];
        if (!group->pair && candidate->key && makes_a_pair(group, pass))
            group->pair = ++*pairs;
        candidate->function->pair = group->pair;
        if (!group->pair)
            left->items[kept++] = *candidate;
    }
    left->count = kept;
}

size_t pair_functions(struct side sides[SIDES])
{
    static const struct pass passes[] = {
        {BY_NAME, WHOLE_PATH, false}, {BY_NAME, 5, false},    {BY_NAME, 4, false},
        {BY_NAME, 3, false},          {BY_NAME, 2, false},    {BY_NAME, 1, false},
        {BY_NAME, 0, false},          {BY_ADDRESS, 0, false}, {BY_BARE_NAME, 0, false},
        {BY_NAME_ALONE, 0, false},    {BY_MODULE, 0, true},   {BY_NAME, WHOLE_PATH, true},
    };
    AUTO_VEC candidate_vec left = {0};
    for (enum side_index side = BASE; side < SIDES; side++)
        VEC_EACH (function, &sides[side].functions)
            VEC_PUSH(&left, (struct candidate){function, side, hash_text(0, function->module->common_name),
                                               hash_of_name(function), 0});
    size_t pairs = 0;
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        run_pass(&left, passes[i], &pairs);
    VEC_EACH (candidate, &left) /* whose key happened to be 0 */
        candidate->function->pair = ++pairs;
    return pairs;
}
