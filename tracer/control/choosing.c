/* A binary's functions are chosen once, before any of them runs, because a count must cover every process.
 * The call graph then holds the libraries that the loader is going to map, too. A later dlopen or exec can
 * only show that more should have been chosen; those stay NULL, and the user is told. */
#include "tracer/control/choosing.h"

#include "patcher/where/chooser.h"
#include "tracer/control/binary.h"
#include "tracer/control/outbox.h"

#include <sys/auxv.h>

/* Everything that one executable has been seen with. */
struct history {
    study_vec loaded;
    struct program program;
};

struct judgement {
    struct binary *binary;
    uint64_t bias;
    uint64_t program; /* the hash of the one in which its functions were chosen */
};

struct choosing {
    struct chooser chooser;
    VEC(struct history) histories;
    VEC(struct judgement) judgements;
    struct error *failure;
};

static struct study *study_of(struct choosing *choosing, const struct binary *binary)
{
    return shelf_add(&choosing->chooser.shelf, binary->fd, binary->image);
}

/* The executable comes first. */
static void list_loaded(struct controller *controller, pid_t tid, const struct mappings *mappings,
                        study_vec *loaded)
{
    const struct mapping *executable = mappings_find(mappings, RUN_ADDR(proc_auxv(tid, AT_PHDR)));
    VEC_EACH (mapping, &mappings->all) {
        bool may_be_module = mapping == executable || (mapping->executable && !mapping->shared);
        const struct binary *binary =
            may_be_module && mapping->file.inode ? binary_for(controller, tid, mapping) : NULL;
        if (binary)
            VEC_INSERT(loaded, mapping == executable ? 0 : loaded->count,
                       study_of(controller->choosing, binary));
    }
}

static void look_at(struct controller *controller, pid_t tid, const struct mappings *mappings,
                    const struct binary *wanted)
{
    struct choosing *choosing = controller->choosing;
    AUTO_VEC study_vec loaded = {0};
    if (chooser_needs_libraries(&choosing->chooser))
        list_loaded(controller, tid, mappings, &loaded);
    VEC_PUSH(&loaded, study_of(choosing, wanted));
    chooser_look_at(&choosing->chooser, tid, &loaded);
    AUTO_FREE char *missing = chooser_missing(&choosing->chooser);
    if (missing)
        outbox_note(controller, "%s", missing);
}

/* A launched command that has run none of its own code is ended, as for a pattern that matches nothing. */
static void report_failure(struct controller *controller)
{
    const char *message = controller->choosing->failure->message;
    if (controller->root) {
        outbox_text(controller, MESSAGE_UNMATCHED, message);
        outbox_signal(controller, MESSAGE_LOADED);
        controller->stop_ordered |= !outbox_await_go(controller);
    } else if (controller->spaces.count) {
        outbox_text(controller, MESSAGE_FAILED, message);
    }
}

struct selection choosing_for(struct controller *controller, pid_t tid, const struct mappings *mappings,
                              struct binary *binary, uint64_t bias)
{
    const struct selection *selection = controller->options->selection;
    if (!selection->condition.text)
        return *selection;
    if (!controller->choosing) {
        controller->choosing = NEW(struct choosing);
        controller->choosing->chooser.selection = selection;
    }
    struct choosing *choosing = controller->choosing;
    if (!choosing->failure) {
        look_at(controller, tid, mappings, binary);
        uint64_t program = program_hash(callgraph_program(choosing->chooser.graph));
        VEC_PUSH(&choosing->judgements, (struct judgement){binary, bias, program});
        choosing->failure =
            chooser_choose(&choosing->chooser, study_of(choosing, binary), bias, &binary->chosen);
        if (choosing->failure)
            report_failure(controller);
    }
    return (struct selection){.blocks = selection->blocks,
                              .timed = selection->timed,
                              .probes = selection->probes,
                              .hooks = selection->hooks,
                              .chosen = &binary->chosen};
}

static void tell_of_latecomers(struct controller *controller, const struct binary *binary)
{
    size_t count = 0;
    const struct image_function *functions = image_functions(binary->image, &count);
    for (const struct image_function *function = functions; function != functions + count; function++) {
        if (!bitset_has(&binary->chosen, function->address.value) || function->why_untouchable)
            continue;
        const struct site *site = sites_at(&binary->sites, site_address(binary->image, function));
        if (site && site->counts)
            continue;
        outbox_note(controller,
                    "--where picks more of %s since another program or library was loaded, too late to count "
                    "it; to have it counted, add \"or module = '%s'\"",
                    image_name(binary->image), image_name(binary->image));
        return;
    }
}

static struct history *history_of(struct choosing *choosing, const struct study *executable)
{
    VEC_EACH (history, &choosing->histories)
        if (history->loaded.items[0] == executable)
            return history;
    VEC_PUSH(&choosing->histories, (struct history){0});
    return &choosing->histories.items[choosing->histories.count - 1];
}

void choosing_note_growth(struct controller *controller, pid_t tid, const struct mappings *mappings)
{
    struct choosing *choosing = controller->choosing;
    AUTO_VEC study_vec loaded = {0};
    if (choosing && !choosing->failure && chooser_needs_libraries(&choosing->chooser))
        list_loaded(controller, tid, mappings, &loaded);
    if (!loaded.count)
        return;
    struct history *history = history_of(choosing, loaded.items[0]);
    size_t known = history->loaded.count;
    VEC_EACH (study, &loaded)
        if (program_find(&history->program, *study) == history->program.members.count)
            VEC_PUSH(&history->loaded, *study);
    if (history->loaded.count == known)
        return;
    AUTO_LOADER struct loader loader = loader_open(tid);
    program_free(&history->program);
    history->program = program_link(&choosing->chooser.shelf, &loader, &history->loaded);
}

static void review_program(struct controller *controller, struct program program)
{
    struct choosing *choosing = controller->choosing;
    uint64_t hash = program_hash(&program);
    chooser_take(&choosing->chooser, program);
    const struct program *taken = callgraph_program(choosing->chooser.graph);
    VEC_EACH (judgement, &choosing->judgements) {
        struct study *study = study_of(choosing, judgement->binary);
        if (judgement->program == hash || program_find(taken, study) == taken->members.count)
            continue;
        error_free(chooser_choose(&choosing->chooser, study, judgement->bias, &judgement->binary->chosen));
        tell_of_latecomers(controller, judgement->binary);
    }
}

void choosing_review(struct controller *controller)
{
    struct choosing *choosing = controller->choosing;
    if (!choosing || choosing->failure)
        return;
    VEC_EACH (history, &choosing->histories) {
        review_program(controller, history->program);
        history->program = (struct program){0};
    }
}

static bool names_modules(const struct condition *condition)
{
    VEC_EACH (question, &condition->questions)
        if (question->pattern.module)
            return true;
    return condition_reads(condition, "module");
}

/* Their functions are counted whatever the condition says, so it may well be meant to leave no other. */
static bool has_probes_or_hooks(const struct controller *controller)
{
    return controller->options->selection->probes.count || controller->options->selection->hooks.count;
}

struct error *choosing_check(struct controller *controller)
{
    const struct choosing *choosing = controller->choosing;
    if (choosing && choosing->failure)
        return error_new("%s", choosing->failure->message);
    /* The module that it means may be loaded later. */
    if (!choosing || names_modules(&choosing->chooser.selection->condition) ||
        has_probes_or_hooks(controller))
        return NULL;
    AUTO_FREE char *line = chooser_nothing_chosen(&choosing->chooser);
    return line ? error_new("%s", line) : NULL;
}

void choosing_report(struct controller *controller)
{
    const struct choosing *choosing = controller->choosing;
    if (!choosing || choosing->failure)
        return;
    AUTO_FREE char *nothing = chooser_nothing_chosen(&choosing->chooser);
    AUTO_FREE char *unmatched = chooser_unmatched(&choosing->chooser);
    if (nothing && has_probes_or_hooks(controller))
        outbox_note(controller, "only the functions of --probe and --hook are counted: %s", nothing);
    else if (nothing)
        outbox_text(controller, MESSAGE_UNMATCHED, nothing);
    else if (unmatched)
        outbox_note(controller, "--where: %s", unmatched);
}

void choosing_free(struct controller *controller)
{
    struct choosing *choosing = TAKE(controller->choosing);
    if (!choosing)
        return;
    chooser_free(&choosing->chooser);
    VEC_EACH (history, &choosing->histories) {
        VEC_FREE(&history->loaded);
        program_free(&history->program);
    }
    VEC_FREE(&choosing->histories);
    VEC_FREE(&choosing->judgements);
    error_free(choosing->failure);
    free(choosing);
}
