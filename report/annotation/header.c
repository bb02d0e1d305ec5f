#include "report/annotation/print.h"
#include "report/text/shorten.h"

#include <inttypes.h>

#define WIDEST_NAME 200
#define MOST_REMARKS 3

static void describe_function(summary *lines, const struct annotated_function *function)
{
    AUTO_FREE char *name = shorten_name(function->name, WIDEST_NAME);
    AUTO_FREE char *place =
        function->file ? text_format(", from %s:%" PRId64, function->file, function->line) : text_copy("");
    summary_add(lines, "Function", false, text_format("%s in %s%s", name, function->module, place));
}

static void describe_calls(summary *lines, const struct annotated_function *function)
{
    const char *inlined =
        function->also_inlined ? "; it is also inlined, and those copies are not shown" : "";
    struct figure calls = units_count(function->calls);
    if (!function->why_uncounted)
        summary_add(lines, "Calls", false, text_format("%s, counted exactly%s", calls.text, inlined));
    else if (function->calls > 0)
        summary_add(lines, "Calls", false,
                    text_format("at least %s (%s)%s", calls.text, function->why_uncounted, inlined));
    else
        summary_add(lines, "Calls", false,
                    text_format("not counted (%s)%s", function->why_uncounted, inlined));
}

static char *describe_weight(const struct annotated_function *function, const struct metric *metric,
                             struct weight weight, bool is_partial)
{
    figure_maker *show = metric->is_time ? units_duration : units_amount;
    double calls = function->why_uncounted ? 0 : (double)function->calls;
    double bound = measure_bound(metric->event->per_sample * metric->scale);
    if (!weight.count && (is_partial || !(bound > 0)))
        return text_copy(is_partial ? "not known: the filter kept no samples" : "no samples");
    if (!weight.count && calls > 0)
        return text_format("no samples, so below %s, and %s per call", units_roughly(bound, show).text,
                           units_roughly(bound / calls, show).text);
    if (!weight.count)
        return text_format("no samples, so below %s", units_roughly(bound, show).text);
    const char *least = is_partial ? "at least " : "";
    AUTO_FREE char *amount = metric_describe(metric, weight.amount);
    AUTO_FREE char *each =
        calls > 0 ? text_format(", %s%s per call", least, show(weight.amount / calls).text) : text_copy("");
    return text_format("%s%s%s (%s, from %s sample%s)", least, amount, each,
                       units_error(measure_error((struct measure){weight.count, weight.amount})).text,
                       units_count(weight.count).text, plural(weight.count));
}

static void describe_samples(summary *lines, const struct annotation *annotation, const struct metric *metric)
{
    const struct annotated_function *function = &annotation->function;
    if (!metric->event) {
        summary_add(lines, "Self", false, text_copy("not known: the session has no samples"));
        return;
    }
    struct weight total = annotation->weight.self;
    weight_add(&total, annotation->weight.callees);
    summary_add(lines, "Self", false,
                describe_weight(function, metric, annotation->weight.self, function->is_filtered));
    if (metric->profile->session.stacks)
        summary_add(lines, "Total", false,
                    describe_weight(function, metric, total,
                                    profile_event_is_filtered(metric->profile, metric->event)));
    AUTO_FREE char *overhead = metric_describe(metric, function->overhead);
    if (function->overhead > 0)
        summary_add(lines, "Overhead", false,
                    text_format("%s in the code that counts it, left out here", overhead));
}

static void describe_code(summary *lines, const struct annotation *annotation)
{
    int64_t undecoded = 0;
    VEC_EACH (instruction, &annotation->instructions)
        undecoded += instruction->size && !instruction->is_decoded;
    if (annotation->origin == CODE_NOWHERE)
        summary_add(lines, "Code", true, text_format("no instructions: %s", annotation->why_no_code));
    if (annotation->origin == CODE_ON_DISK)
        summary_add(lines, "Code", false,
                    text_copy("from the binary on disk, which has the recorded build id"));
    if (undecoded)
        summary_add(lines, "Code", false,
                    text_format("Capstone cannot decode %s instruction%s, shown as .byte",
                                units_count(undecoded).text, plural(undecoded)));
}

static void describe_files(summary *lines, const struct annotation *annotation, enum source_state state)
{
    static const char *const likewise[] = {[SOURCE_SAME] = "found elsewhere",
                                           [SOURCE_DOUBTFUL] = "in doubt",
                                           [SOURCE_CHANGED] = "changed",
                                           [SOURCE_MISSING] = "missing"};
    int64_t count = 0;
    VEC_EACH (file, &annotation->files) {
        if (file->state != state || !file->remark || ++count > MOST_REMARKS)
            continue;
        const char *hint =
            state == SOURCE_MISSING && count == 1 ? "; --source FOLDER says where to look" : "";
        summary_add(lines, "Source", state != SOURCE_SAME, text_format("%s%s", file->remark, hint));
    }
    count -= MOST_REMARKS;
    if (count > 0)
        summary_add(lines, "Source", state != SOURCE_SAME,
                    text_format("%" PRId64 " more %s %s", count, count == 1 ? "file is" : "files are",
                                likewise[state]));
}

static void describe_details(summary *lines, const struct annotation *annotation,
                             const struct profile_session *session)
{
    if (annotation->timing.name)
        summary_add(lines, "Duration", annotation->timing.why_untimed != NULL,
                    timed_function_describe(&annotation->timing));
    if (annotation->timing.timed)
        summary_add(lines, "Duration", false, text_copy(durations_caveat(session)));
    if (annotation->function.why_no_blocks)
        summary_add(lines, "Blocks", true,
                    text_format("not counted: %s", annotation->function.why_no_blocks));
    if (annotation->function.has_blocks && session->attached)
        summary_add(lines, "Blocks", false,
                    text_copy("counted in the calls that began after the recording did"));
}

void annotation_add_remarks(summary *lines, const struct annotation *annotation,
                            const struct profile_session *session)
{
    describe_details(lines, annotation, session);
    describe_code(lines, annotation);
    static const enum source_state states[] = {SOURCE_CHANGED, SOURCE_DOUBTFUL, SOURCE_MISSING, SOURCE_SAME};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        describe_files(lines, annotation, states[i]);
    if (!annotation->files.count && annotation->origin != CODE_NOWHERE && annotation->function.has_address)
        summary_add(lines, "Source", false, text_copy("none: there is no debug information for it"));
}

summary annotation_header(const struct annotation *annotation, const struct metric *metric)
{
    summary lines = {0};
    describe_function(&lines, &annotation->function);
    describe_calls(&lines, &annotation->function);
    describe_samples(&lines, annotation, metric);
    annotation_add_remarks(&lines, annotation, &metric->profile->session);
    AUTO_SUMMARY summary session = summary_of(metric->profile, metric->per);
    VEC_EACH (line, &session)
        if (line->is_warning)
            summary_add(&lines, line->topic, true, text_copy(line->text));
    return lines;
}
