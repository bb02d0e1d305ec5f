#include "patcher/where/chooser.h"

bool chooser_needs_libraries(const struct chooser *chooser)
{
    return chooser->wants_libraries || chooser->selection->condition.needs_libraries;
}

/* So that the function which an IFUNC picks has the name that it will have in the session. */
static void resolve_ifuncs(const struct loader *loader, const struct program *program)
{
    const char *theirs = loader_variable(loader, "GLIBC_TUNABLES"), *ours = getenv("GLIBC_TUNABLES");
    if (strcmp(theirs ? theirs : "", ours ? ours : "") == 0)
        VEC_EACH (member, &program->members)
            study_resolve_ifuncs(member->study);
}

void chooser_look_at(struct chooser *chooser, pid_t tid, const study_vec *loaded)
{
    AUTO_LOADER struct loader loader = loader_open(tid);
    struct program program = {0};
    if (chooser_needs_libraries(chooser))
        program = program_link(&chooser->shelf, &loader, loaded);
    else
        VEC_EACH (study, loaded)
            VEC_PUSH(&program.members, (struct member){.study = *study});
    resolve_ifuncs(&loader, &program);
    chooser_take(chooser, program);
}

void chooser_take(struct chooser *chooser, struct program program)
{
    if (chooser->graph && program_hash(callgraph_program(chooser->graph)) == program_hash(&program)) {
        program_free(&program);
        return;
    }
    callgraph_close(chooser->graph);
    chooser->graph = callgraph_open(program);
    const struct condition *condition = &chooser->selection->condition;
    for (size_t i = 0; i < condition->questions.count; i++)
        if (!map_find(&chooser->matched, i) &&
            callgraph_has_match(chooser->graph, &condition->questions.items[i].pattern))
            map_put(&chooser->matched, i);
}

struct error *chooser_choose(struct chooser *chooser, struct study *study, uint64_t bias,
                             struct bitset *chosen)
{
    elf_addr start, end;
    image_code_range(study->image, &start, &end);
    if (!chosen->size && start.value < end.value)
        *chosen = bitset_new(start.value, end.value);
    AUTO_BITSET struct bitset rows = bitset_new(0, study->function_count);
    for (size_t i = 0; i < study->function_count; i++)
        if (!bitset_has(chosen, study->functions[i].address.value) &&
            selection_picks(chooser->selection, study->image, &study->functions[i], bias))
            bitset_add(&rows, i);
    chooser->has_candidates |= bitset_any(&rows, 0, rows.size);
    if (chooser->selection->condition.text)
        TRY(error_wrap(condition_narrow(&chooser->selection->condition, chooser->graph, study, &rows),
                       "--where"));
    chooser->has_chosen |= bitset_any(&rows, 0, rows.size);
    for (size_t i = 0; i < study->function_count; i++)
        if (bitset_has(&rows, i))
            bitset_add(chosen, study->functions[i].address.value);
    return NULL;
}

void chooser_free(struct chooser *chooser)
{
    callgraph_close(chooser->graph);
    shelf_free(&chooser->shelf);
    map_free(&chooser->matched);
}

char *chooser_unmatched(const struct chooser *chooser)
{
    const struct condition *condition = &chooser->selection->condition;
    for (size_t i = 0; chooser->graph && i < condition->questions.count; i++)
        if (!map_find(&chooser->matched, i))
            return text_format("the pattern in %s('%s') matches no function",
                               condition->questions.items[i].relation->name,
                               condition->questions.items[i].pattern.text);
    return NULL;
}

char *chooser_nothing_chosen(const struct chooser *chooser)
{
    const char *text = chooser->selection->condition.text;
    if (!text || !chooser->has_candidates || chooser->has_chosen)
        return NULL;
    AUTO_FREE char *unmatched = chooser_unmatched(chooser);
    return text_format("--where \"%.200s\" matches nothing; %s", text,
                       unmatched ? unmatched : "'tripline functions --properties' lists what is there");
}

char *chooser_missing(const struct chooser *chooser)
{
    const struct program *program = chooser->graph ? callgraph_program(chooser->graph) : NULL;
    if (!program || !program->missing.count)
        return NULL;
    return text_format(
        "%s%s cannot be found or read, so the call graph has only the names of the functions there",
        program->missing.items[0], program->missing.count > 1 ? " and other libraries" : "");
}
