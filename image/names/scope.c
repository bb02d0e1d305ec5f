#include "image/scope.h"

#include "image/demangle.h"
#include "image/name.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)"

/* A name cut at its "::". */
struct path {
    VEC(char *) parts; /* without template arguments; the last is the function's own */
    size_t first_template;
    bool is_const;
};

static void path_free(struct path *path)
{
    VEC_EACH (part, &path->parts)
        free(*part);
    VEC_FREE(&path->parts);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Where the next `stop` outside brackets is, or the end. */
static const char *find_outside(const char *text, const char *stop)
{
    const char *at = text;
    for (size_t depth = 0; *at && (depth || !starts_with(at, stop)); at++)
        if (strchr("<([{", *at))
            depth++;
        else if (depth && strchr(">)]}", *at) && !(*at == '>' && at[-1] == '-'))
            depth--;
    return at;
}

static bool is_function(const char *part, const char *end)
{
    if (starts_with(part, "operator") && !isalnum((unsigned char)part[8]) && part[8] != '_')
        return true;
    return !*end || (!starts_with(part, ANONYMOUS) && find_outside(part, "(") < end);
}

/* Rust's <Type as Trait>::f and <Type>::f become Type::f. */
static void unwrap_type(char *name)
{
    char *rest = name + (find_outside(name, "::") - name);
    if (*name != '<' || rest[-1] != '>')
        return;
    rest[-1] = '\0';
    const char *type = name + 1 + strspn(name + 1, "&*");
    type += starts_with(type, "mut ") ? strlen("mut ") : 0;
    size_t length = (size_t)(find_outside(type, " as ") - type);
    memmove(name, type, length);
    memmove(name + length, rest, strlen(rest) + 1);
}

static struct path path_of(const char *symbol)
{
    AUTO_FREE char *whole = demangle(symbol);
    AUTO_FREE char *name = text_copy(whole);
    name_without(whole, NAME_RETURN_TYPE | NAME_CLONE, name);
    const char *thunk = strstr(name, "thunk to ");
    struct path path = {.first_template = SIZE_MAX};
    unwrap_type(name);
    for (const char *part = thunk ? thunk + strlen("thunk to ") : name, *end;; part = end + strlen("::")) {
        end = find_outside(part, "::");
        bool has_rust_arguments = starts_with(end, "::<") && !starts_with(end, "::<impl ");
        end = has_rust_arguments ? find_outside(end + strlen("::"), "::") : end;
        bool is_last = is_function(part, end) || starts_with(end, "::{");
        size_t length = starts_with(part, ANONYMOUS) ? strlen(ANONYMOUS) : strcspn(part, "<[(:");
        if (!is_last && (has_rust_arguments || (length && part[length] == '<')) &&
            path.first_template == SIZE_MAX)
            path.first_template = path.parts.count;
        if (length || is_last)
            VEC_PUSH(&path.parts, text_format("%.*s", (int)length, part));
        if (is_last) {
            path.is_const = end - part > 7 && starts_with(end - 7, ") const");
            return path;
        }
    }
}

static char *join(const struct path *path, size_t first, size_t end)
{
    char *text = text_copy("");
    for (size_t i = first; i < end; i++) {
        AUTO_FREE char *before = text;
        text = text_format("%s%s%s", before, i > first ? "::" : "", path->parts.items[i]);
    }
    return text;
}

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static void note_scope(void *context, const char *name, bool is_class)
{
    struct scopes *scopes = context;
    map_put(&scopes->is_class, hash_name(name))->number = is_class;
}

/* Only a class has constructors, destructors and const functions. */
static void note_member(struct scopes *scopes, const char *symbol)
{
    CLEANUP(path_free) struct path path = path_of(symbol);
    size_t count = path.parts.count;
    const char *own = path.parts.items[count - 1];
    if (count < 2 || !(path.is_const || *own == '~' || strcmp(own, path.parts.items[count - 2]) == 0))
        return;
    AUTO_FREE char *name = join(&path, 0, count - 1);
    note_scope(scopes, name, true);
}

static bool may_be_member(const char *symbol)
{
    static const char *const marks[] = {"C1E", "C2E", "C1I", "C2I", "D0E", "D1E", "D2E"};
    for (size_t i = 0; starts_with(symbol, "_ZN") && i < COUNT_OF(marks); i++)
        if (symbol[3] == 'K' || strstr(symbol, marks[i]))
            return true;
    return false;
}

struct scopes scopes_read(struct image *image, struct source *source)
{
    struct scopes scopes = {0};
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        if (functions[i].symbol && may_be_member(functions[i].symbol))
            note_member(&scopes, functions[i].symbol);
    source_each_scope(source, note_scope, &scopes);
    return scopes;
}

void scopes_free(struct scopes *scopes)
{
    map_free(&scopes->is_class);
}

static size_t count_namespaces(const struct scopes *scopes, const struct path *path)
{
    size_t qualifiers = path->parts.count - 1;
    for (size_t i = 0; i < qualifiers; i++) {
        AUTO_FREE char *name = join(path, 0, i + 1);
        const union map_value *is_class = map_find(&scopes->is_class, hash_name(name));
        bool looks_like_class = i + 1 == qualifiers && isupper((unsigned char)*path->parts.items[i]);
        if (i == path->first_template || (is_class ? is_class->number : looks_like_class))
            return i;
    }
    return qualifiers;
}

/* Closures are func1, func2 and so on, after the name of their function. */
static bool is_go_closure(const char *name)
{
    return (starts_with(name, "func") && isdigit((unsigned char)name[4])) || isdigit((unsigned char)*name) ||
           starts_with(name, "abi0") || starts_with(name, "deferwrap") || starts_with(name, "gowrap");
}

/* path/package.F, path/package.T.M or path/package.(*T).M */
static struct scope scope_in_go(const char *symbol)
{
    const char *slash = memrchr(symbol, '/', strcspn(symbol, "[(")),
               *dot = strchr(slash ? slash : symbol, '.');
    if (!dot)
        return (struct scope){text_copy(""), text_copy("")};
    const char *next = find_outside(dot + 1, "."), *type = dot + 1 + strspn(dot + 1, "(*");
    int length = *next && !is_go_closure(next + 1) ? (int)strcspn(type, "[).") : 0;
    return (struct scope){text_format("%.*s", (int)(dot - symbol), symbol),
                          text_format("%.*s", length, type)};
}

struct scope scope_of(const struct scopes *scopes, const struct image_function *function)
{
    if (function->is_go && function->symbol)
        return scope_in_go(function->symbol);
    CLEANUP(path_free) struct path path = path_of(function->symbol ? function->symbol : "");
    size_t namespaces = count_namespaces(scopes, &path);
    return (struct scope){join(&path, 0, namespaces), join(&path, namespaces, path.parts.count - 1)};
}

void scope_free(struct scope *scope)
{
    free(TAKE(scope->namespace));
    free(TAKE(scope->class));
}
