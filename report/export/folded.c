/* A line for each stack, "outer;inner AMOUNT", as flame graph tools read it. */
#include "report/export/formats.h"
#include "report/text/text.h"
#include "store/intern.h"

#include <inttypes.h>

/* All paths through the same routines. */
struct line {
    const struct path *path;
    double amount;
};

typedef VEC(struct line) line_vec;

/* From the outermost in. */
static void list_steps(const struct export *export, const struct path *path, index_vec *steps)
{
    const struct paths *paths = &export->paths;
    steps->count = 0;
    if (export->options.split != SPLIT_NONE)
        VEC_PUSH(steps, paths->owners.items[path->owner].routine);
    for (uint32_t step = path_step_count(path); step-- > 0;) {
        routine_id id = path_step(paths, path, step);
        if (id != paths->truncated || export->profile.session.stacks)
            VEC_PUSH(steps, id);
    }
}

static line_vec gather_lines(const struct export *export)
{
    CLEANUP(intern_free) struct intern_table seen = {0};
    AUTO_VEC index_vec steps = {0};
    line_vec lines = {0};
    VEC_EACH (path, &export->paths.list) {
        list_steps(export, path, &steps);
        bool is_new = false;
        uint32_t number = intern_bytes(&seen, steps.items, steps.count * sizeof *steps.items, &is_new);
        if (number - 1 >= lines.count)
            VEC_PUSH(&lines, (struct line){path, path->weight.amount});
        else
            lines.items[number - 1].amount += path->weight.amount;
    }
    return lines;
}

/* The format has no quoting. A semicolon would end the frame, and a last word that is a number would pass for
 * the first of a differential graph's two amounts. */
static char *frame_name(const struct export *export, routine_id id)
{
    const struct routine *routine = &export->paths.routines.items[id];
    AUTO_FREE char *label = routine_label(&export->paths, id, false);
    char *name = routine->kind == ROUTINE_FUNCTION ? export_name(export, routine) : text_harmless(label);
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    char *space = strrchr(name, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    return name;
}

static void print_lines(const struct export *export, const line_vec *lines, FILE *out)
{
    size_t count = export->paths.routines.count;
    AUTO_FREE char **names = alloc_zeroed(count, sizeof *names);
    for (routine_id id = 0; id < count; id++)
        names[id] = frame_name(export, id);
    AUTO_VEC index_vec steps = {0};
    VEC_EACH (line, lines) {
        list_steps(export, line->path, &steps);
        VEC_EACH (step, &steps) {
            if (step != steps.items)
                fputc(';', out);
            fputs(names[*step], out);
        }
        fprintf(out, " %" PRId64 "\n", export_whole(line->amount));
    }
    for (routine_id id = 0; id < count; id++)
        free(names[id]);
}

struct error *folded_write(struct export *export, FILE *out)
{
    const struct export_options *options = &export->options;
    if (!export->metric.event && !options->off_cpu)
        return error_new("folded stacks need samples, and session %" PRId64
                         " has none; record without --no-sample, or export its calls as pprof",
                         export->profile.session.id);
    TRY(paths_load(export->store, &export->metric, options->without_inlined ? DETAIL_FUNCTIONS : DETAIL_ALL,
                   options->split, &export->paths));
    export_end_reading(export);
    if (!export->paths.list.count)
        export_warn(export, "the output is empty, as the session has no %s",
                    options->off_cpu ? "wait" : "sample");
    else if (!export->profile.session.stacks)
        export_warn(export, "each line has one function, as the session has no stacks");
    AUTO_VEC line_vec lines = gather_lines(export);
    print_lines(export, &lines, out);
    return NULL;
}
