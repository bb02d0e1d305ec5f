/* The namespace and the class that a function is in. A mangled name does not say which of its qualifiers is
 * which, so debug information is asked, then the other symbols, and last the capital letter. */
#pragma once

#include "base/map.h"
#include "image/source.h"

/* What an image's qualifiers are known to be. */
struct scopes {
    struct map is_class; /* by the hash of a qualified name */
};

/* Both are "" where there is none, and have no template arguments. */
struct scope {
    char *namespace, *class;
};

#define AUTO_SCOPE CLEANUP(scope_free)

struct scopes scopes_read(struct image *image, struct source *source);
void scopes_free(struct scopes *scopes);

/* A lambda or a local class is in the scope of its function. A Go package is a namespace. */
struct scope scope_of(const struct scopes *scopes, const struct image_function *function);
void scope_free(struct scope *scope);
