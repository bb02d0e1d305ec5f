#include "cli/functions/preview.h"

#include "cli/cli.h"

static bool shows(const struct preview *preview, const char *name)
{
    bool is_there_anyway = !strcmp(name, "function") || !strcmp(name, "module") || !strcmp(name, "size");
    return !is_there_anyway &&
           (preview->shows_all || condition_reads(&preview->chooser.selection->condition, name));
}

void preview_add_columns(const struct preview *preview, struct table *table)
{
    for (const struct property *property = properties; property->name; property++) {
        enum column_style style = property->kind == VALUE_NUMBER ? COLUMN_COUNT : COLUMN_PLAIN;
        if (shows(preview, property->name))
            table_add_column(table, property->name, strcmp(property->name, "file") ? style : COLUMN_PATH);
    }
    VEC_EACH (question, &preview->chooser.selection->condition.questions) {
        AUTO_FREE char *name = text_format("%s('%s')", question->relation->name, question->pattern.text);
        table_add_column(table, name, COLUMN_COUNT);
    }
}

static void add_value(struct table *table, struct value value)
{
    if (value.kind == VALUE_NUMBER)
        table_add_int(table, value.number);
    else
        table_add_text(table, value.text);
    free(value.text);
}

void preview_add_cells(const struct preview *preview, struct table *table, struct candidate candidate)
{
    struct callgraph *graph = preview->chooser.graph;
    for (const struct property *property = properties; property->name; property++)
        if (shows(preview, property->name))
            add_value(table, property->get(graph, candidate));
    VEC_EACH (question, &preview->chooser.selection->condition.questions)
        add_value(table, question->relation->get(graph, candidate, &question->pattern));
}

void preview_say_limits(const struct preview *preview)
{
    AUTO_FREE char *missing = chooser_missing(&preview->chooser);
    AUTO_FREE char *unmatched = chooser_unmatched(&preview->chooser);
    if (missing)
        cli_say("%s", missing);
    if (unmatched && preview->chooser.has_chosen)
        cli_say("--where: %s", unmatched);
    if (chooser_needs_libraries(&preview->chooser))
        cli_say(
            "static analysis cannot see indirect calls (function pointers, virtual functions, callbacks), "
            "inlined functions, or libraries that dlopen has yet to load");
}
