#include "pmu/names/names.h"

#include <ctype.h>
#include <errno.h>

void known_names_add(known_names *names, const char *name, const char *kind, const char *description)
{
    VEC_PUSH(names, (struct known_name){.name = text_copy(name),
                                        .kind = kind,
                                        .description = description ? text_copy(description) : NULL});
}

void known_names_free(known_names *names)
{
    VEC_EACH (known, names) {
        free(known->name);
        free(known->description);
    }
    VEC_FREE(names);
}

bool event_number_parse(const char *text, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}
