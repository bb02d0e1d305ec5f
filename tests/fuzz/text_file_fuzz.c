/* The input is read as an @FILE, and each entry of it as a duration. */
#include "base/duration.h"
#include "base/text_file.h"
#include "base/vec.h"
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

/* As Windows would save it, if it is ASCII. */
static void check_other_form(const char *text)
{
    AUTO_VEC VEC(uint16_t) wide = {0};
    VEC_PUSH(&wide, 0xfeff);
    for (const char *c = text; *c; c++) {
        if (!isascii(*c))
            return;
        if (*c == '\n')
            VEC_PUSH(&wide, '\r');
        VEC_PUSH(&wide, (uint16_t)*c);
    }
    VEC_PUSH(&wide, 0x1a);
    AUTO_FREE char *again = NULL;
    REQUIRE(!text_file_read(fuzz_file((const uint8_t *)wide.items, wide.count * sizeof *wide.items), &again));
    REQUIRE(strcmp(again, text) == 0);
}

static void check_duration(const char *entry)
{
    uint64_t ns = 0, again = 0;
    if (!duration_parse(entry, &ns))
        return;
    REQUIRE(ns > 0 && ns < INT64_MAX / 2 && !entry[strspn(entry, "0123456789.eE+-umsh")]);
    AUTO_FREE char *spelt = text_format("%" PRIu64 ".%03" PRIu64 "us", ns / 1000, ns % 1000);
    REQUIRE(ns >> 50 || (duration_parse(spelt, &again) && again == ns));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = NULL;
    AUTO_ERROR struct error *error = text_file_read(fuzz_file(data, size), &text);
    if (error) {
        REQUIRE(error->code == ENOEXEC && (memchr(data, '\0', size) || data[0] >= 0xfe));
        return 0;
    }
    REQUIRE(!strchr(text, '\r'));
    check_other_form(text);
    text_make_spaces_plain(text);
    REQUIRE(!strstr(text, "\u00a0"));
    for (char *rest = text, *entry; (entry = text_take_entry(&rest));) {
        REQUIRE(!strchr(entry, '\n') && !strstr(entry, " #") && *entry != '#');
        REQUIRE(!*entry || (!isspace((uint8_t)*entry) && !isspace((uint8_t)entry[strlen(entry) - 1])));
        check_duration(entry);
    }
    return 0;
}
