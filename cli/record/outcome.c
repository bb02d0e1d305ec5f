#include "cli/record/outcome.h"

#include "base/clock.h"
#include "report/text/units.h"

#include <inttypes.h>

static char *so_many(uint64_t count, const char *noun)
{
    return text_format("%s %s%s", units_count((int64_t)count).text, noun, plural((int64_t)count));
}

static char *describe_details(struct detail_totals totals, const char *option, const char *fate)
{
    if (!totals.named)
        return text_copy("");
    if (!totals.called)
        return text_format("; no call was seen of what %s named", option);
    uint64_t without = totals.refused + totals.jumpers;
    if (!without)
        return text_format("; %" PRIu64 " %s", totals.called, fate);
    return text_format("; %" PRIu64 " %s and %" PRIu64 " not ('tripline report' says why)",
                       totals.called - without, fate, without);
}

static void warn_if_none_counted(const pattern_vec *patterns, struct detail_totals totals, const char *option)
{
    if (patterns->count && !totals.named)
        cli_say("%s did nothing: it applies only to counted functions, and those that it matches are not "
                "selected or cannot be counted; 'tripline functions' says which",
                option);
}

static void warn_of_jumpers(struct detail_totals timed)
{
    AUTO_FREE char *functions = so_many(timed.jumpers, "function");
    if (timed.jumpers)
        cli_say("--time has no duration for %s whose calls all ended in a tail jump; time a caller, or "
                "compile with -fno-optimize-sibling-calls",
                functions);
}

static char *describe_probes(const user_probe_vec *probes, struct probe_totals totals)
{
    if (!probes->count)
        return text_copy("");
    AUTO_FREE char *dropped = text_format(", and %" PRIu64 " more %s dropped", totals.dropped,
                                          totals.dropped == 1 ? "was" : "were");
    AUTO_FREE char *incomplete =
        text_format("; %" PRIu32 " probe%s may have missed hits ('tripline report' says why)",
                    totals.incomplete, plural(totals.incomplete));
    AUTO_FREE char *hits = so_many(totals.hits, "probe hit");
    return text_format("; %s%s%s", hits, totals.dropped ? dropped : "", totals.incomplete ? incomplete : "");
}

static void say_totals(const struct recorder_options *options, const struct recording_result *result)
{
    const struct recorder_totals *totals = &result->totals;
    AUTO_FREE char *count = options->first_hit ? text_copy("first calls") : so_many(totals->calls, "call");
    AUTO_FREE char *functions = so_many(totals->functions_called, "function");
    AUTO_FREE char *calls = text_format("%s of %s", count, functions);
    AUTO_FREE char *lost =
        totals->lost_samples ? text_format(" (%" PRIu64 " lost)", totals->lost_samples) : NULL;
    AUTO_FREE char *kept = so_many(totals->samples, "sample");
    AUTO_FREE char *samples = text_format("%s%s", kept, lost ? lost : "");
    AUTO_FREE char *dropped =
        totals->dropped_samples
            ? text_format("; the kernel filtered out %" PRIu64 " more", totals->dropped_samples)
            : NULL;
    bool counted = options->counting != COUNTING_NONE;
    AUTO_FREE char *blocks = describe_details(totals->blocks, "--blocks", "with block counts");
    AUTO_FREE char *timed = describe_details(totals->timed, "--time", "timed");
    AUTO_FREE char *hooked = describe_details(totals->hooked, "--hook", "hooked");
    AUTO_FREE char *probes = describe_probes(options->probes, totals->probes);
    cli_say("session %" PRId64 " in %s: %s%s%s in %.2f s%s%s%s%s%s", totals->session_id, result->path,
            counted ? calls : "", counted && options->sample ? " and " : "", options->sample ? samples : "",
            (double)totals->duration_ns / NS_PER_SECOND, dropped ? dropped : "", blocks, timed, hooked,
            probes);
}

bool outcome_say(const struct request *request, struct recording_result *result)
{
    AUTO_FREE char *unmatched = TAKE(result->unmatched);
    if (unmatched)
        cli_say("%s", unmatched);
    if (result->stored && !unmatched) {
        warn_if_none_counted(&request->options.selection.blocks, result->totals.blocks, "--blocks");
        warn_if_none_counted(&request->options.selection.timed, result->totals.timed, "--time");
        warn_of_jumpers(result->totals.timed);
    }
    if (result->stored && !request->quiet)
        say_totals(&request->options.recorder, result);
    free(TAKE(result->path));
    return !unmatched;
}
