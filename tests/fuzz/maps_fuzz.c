/* The texts of /proc. A process chooses its own name and the paths that it maps, so the input is also tried
 * as those, in the lines that the kernel would write. */
#include "base/proc.h"
#include "tests/fuzz/fuzz.h"

#include <sys/sysmacros.h>

static void read_as_it_is(const char *text)
{
    AUTO_MAPPINGS struct mappings mappings;
    mappings_parse(text_copy(text), &mappings);
    VEC_EACH (mapping, &mappings.all) {
        const struct mapping *found = mappings_find(&mappings, mapping->start);
        REQUIRE(strlen(mapping->path) < strlen(text));
        REQUIRE(!found ||
                (found->start.value <= mapping->start.value && mapping->start.value < found->end.value));
    }
    const char *field = proc_stat_field(text, 34);
    REQUIRE(!field || (field > text && field[-1] == ' '));
    REQUIRE(proc_status_number(text, "SigCgt", 16, 1) == 1 || strstr(text, "SigCgt:"));
}

static char *escape_newlines(const char *text, const char *escape)
{
    VEC(char) escaped = {0};
    for (; *text; text++)
        for (size_t i = 0; i < (*text == '\n' ? strlen(escape) : 1); i++)
            VEC_PUSH(&escaped, *(*text == '\n' ? escape + i : text));
    VEC_PUSH(&escaped, '\0');
    return escaped.items;
}

static void read_as_path(const char *text)
{
    AUTO_FREE char *escaped = escape_newlines(text, "\\012");
    AUTO_MAPPINGS struct mappings mappings;
    mappings_parse(text_format("1000-3000 r-xp 00002000 fe:01 77     /%s (deleted)\n"
                               "3000-4000 rw-s 00000000 00:00 0 \n",
                               escaped),
                   &mappings);
    const struct mapping *first = mappings_find(&mappings, RUN_ADDR(0x2fff));
    REQUIRE(mappings.all.count == 2 && first == mappings.all.items && first->executable && first->deleted);
    REQUIRE(first->offset.value == 0x2000 &&
            file_id_equal(first->file, (struct file_id){makedev(0xfe, 1), 77}));
    REQUIRE(strstr(text, "\\012") ||
            strcmp(first->path + 1, text) == 0); /* the kernel's escape is ambiguous */
    REQUIRE(first[1].shared && !*first[1].path);
}

static void read_as_name(const char *text)
{
    AUTO_FREE char *stat = text_format("12 (%s) R 34 56\n", text);
    REQUIRE(strcmp(proc_stat_field(stat, 3), "R 34 56\n") == 0 && !proc_stat_field(stat, 6));
    AUTO_FREE char *escaped = escape_newlines(text, "\\n");
    AUTO_FREE char *status = text_format("Name:\t%s\nTgid:\t12\n", escaped);
    REQUIRE(proc_status_number(status, "Tgid", 10, 0) == 12);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    read_as_it_is(text);
    read_as_path(text);
    read_as_name(text);
    return 0;
}
