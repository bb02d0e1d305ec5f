#include "cli/functions/usdt_list.h"

#include "cli/cli.h"

/* As a probe would name them; a ? is one that cannot be read. */
static char *describe_arguments(const struct usdt *usdt)
{
    char *text = text_copy("");
    for (unsigned i = 0; i < usdt->argument_count; i++) {
        const struct operand *operand = &usdt->arguments[i];
        AUTO_FREE char *before = text;
        AUTO_FREE char *type = operand->kind == OPERAND_UNREADABLE
                                   ? text_copy("?")
                                   : text_format("%c%d", operand->is_signed ? 'i' : 'u', 8 * operand->size);
        text = text_format("%s%sarg%u:%s", before, i ? ", " : "", i, type);
    }
    return text;
}

static void add_columns(struct table *table)
{
    table_add_column(table, "probe", COLUMN_PLAIN);
    table_add_column(table, "arguments", COLUMN_PLAIN);
    table_add_column(table, "function", COLUMN_NAME);
    table_add_optional_column(table, "module", COLUMN_PLAIN);
    table_add_optional_column(table, "address", COLUMN_ADDRESS);
    table_add_optional_column(table, "semaphore", COLUMN_ADDRESS);
    table_add_optional_column(table, "operands", COLUMN_PLAIN);
}

static void add_row(struct table *table, struct image *image, const struct image_function *function,
                    const struct usdt *usdt)
{
    AUTO_FREE char *probe = text_format("usdt:%s:%s", usdt->provider, usdt->name);
    AUTO_FREE char *arguments = describe_arguments(usdt);
    AUTO_FREE char *name = function ? image_function_name(image, function) : NULL;
    table_add_text(table, probe);
    table_add_text(table, arguments);
    table_add_text(table, name);
    table_add_text(table, image_name(image));
    table_add_int(table, (int64_t)usdt->at.value);
    if (usdt->semaphore.value)
        table_add_int(table, (int64_t)usdt->semaphore.value);
    else
        table_add_null(table);
    table_add_text(table, usdt->spelling);
}

void usdt_list(const subject_vec *subjects, const struct selection *selection, enum table_format format)
{
    struct table *table = table_begin(format, stdout);
    add_columns(table);
    size_t rows = 0;
    VEC_EACH (subject, subjects)
        VEC_EACH (usdt, image_usdts(subject->image)) {
            const struct image_function *function = image_function_at(subject->image, usdt->at);
            if (function ? !selection_picks(selection, subject->image, function, subject->bias)
                         : selection->include.count != 0)
                continue;
            add_row(table, subject->image, function, usdt);
            rows++;
        }
    table_end(table);
    if (!rows)
        cli_say("no static probe was found%s", selection_is_given(selection) ? " in the selection" : "");
}
