/* A session has a checksum of each line that its code came from. So an edited file still gives the text of
 * the lines that were left alone, wherever they have moved, and never a wrong one. */
#include "report/annotation/sources.h"

#include "base/trust.h"
#include "image/source_text.h"

#include <errno.h>
#include <unistd.h>

#define LONGEST_LINE 1000

struct source_candidate {
    char *path;
    struct error *error; /* NULL if it was read */
    struct source_text text;
    struct map by_checksum; /* a line's -> its text; made when it is first needed */
};

struct search {
    struct sources *sources;
    const struct excerpt_file *recorded;
    struct source_candidate *same, *other;
};

/* A path that the recording could not read is the word of whoever made the binary. */
static uid_t author_of(const struct sources *sources, const struct excerpt_file *recorded)
{
    struct stat status;
    return recorded->was_read && stat(sources->database, &status) == 0 ? trust_author_of(&status)
                                                                       : AUTHOR_ANYONE;
}

static struct source_candidate *candidate_at(struct sources *sources, const char *path, uid_t author)
{
    union map_value *slot = map_put(&sources->by_path, hash_bytes(author, path, strlen(path)));
    if (slot->pointer)
        return slot->pointer;
    struct source_candidate *candidate = slot->pointer = NEW(struct source_candidate);
    candidate->path = text_copy(path);
    candidate->error = source_text_read(path, author, &candidate->text);
    return candidate;
}

static void try_path(struct search *search, const char *path, uid_t author, bool only_if_same)
{
    struct source_candidate *candidate = search->same ? NULL : candidate_at(search->sources, path, author);
    if (!candidate || candidate->error)
        return;
    if (search->recorded->was_read && candidate->text.checksum == search->recorded->checksum)
        search->same = candidate;
    else if (!search->other && !only_if_same)
        search->other = candidate;
}

/* For /a/b/c.c: FOLDER/a/b/c.c, FOLDER/b/c.c and FOLDER/c.c. */
static void try_folder(struct search *search, const char *folder, bool only_if_same)
{
    const char *joint = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
    for (const char *rest = search->recorded->path; rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        AUTO_FREE char *path = text_format("%s%s%s", folder, joint, rest);
        bool is_vouched_for = !only_if_same && !strstr(rest, "../"); /* by naming the folder */
        try_path(search, path, is_vouched_for ? AUTHOR_SELF : author_of(search->sources, search->recorded),
                 only_if_same);
    }
}

static struct found_source missing(struct sources *sources, const struct excerpt_file *recorded)
{
    const struct error *error = candidate_at(sources, recorded->path, author_of(sources, recorded))->error;
    bool is_absent = error->code == ENOENT || error->code == ENOTDIR;
    const char *advice = error->code == EACCES && geteuid() == 0 ? "; --source DIR allows a folder" : "";
    return (struct found_source){.state = SOURCE_MISSING,
                                 .recorded = recorded,
                                 .remark = is_absent ? text_format("%s is missing", recorded->path)
                                                     : text_format("%s cannot be read (%s)%s", recorded->path,
                                                                   error->message, advice)};
}

static const char *caveat_of(enum source_state state, const struct excerpt_file *recorded)
{
    if (state == SOURCE_CHANGED)
        return "has changed since the recording; only the lines that it still has are shown";
    if (!recorded->was_read)
        return "cannot be checked against the recording, so its lines may not be the ones that were compiled";
    return "was modified after the binary was built, so its lines may not be the ones that were compiled";
}

static void index_lines(struct source_candidate *file)
{
    for (size_t i = file->by_checksum.count ? file->text.lines.count : 0; i < file->text.lines.count; i++)
        map_put(&file->by_checksum, file->text.checksums.items[i])->number = i;
}

struct found_source sources_find(struct sources *sources, const struct excerpt_file *recorded)
{
    struct search search = {.sources = sources, .recorded = recorded};
    VEC_EACH (folder, &sources->folders)
        try_folder(&search, *folder, false);
    try_path(&search, recorded->path, author_of(sources, recorded), false);
    if (recorded->was_read)
        try_folder(&search, ".", true);
    struct found_source found = {.recorded = recorded, .file = search.same ? search.same : search.other};
    if (!found.file)
        return missing(sources, recorded);
    if (recorded->was_read && !search.same) {
        found.state = SOURCE_CHANGED;
        index_lines(found.file);
    } else {
        found.state = !recorded->was_read || recorded->is_newer ? SOURCE_DOUBTFUL : SOURCE_SAME;
    }
    const char *path = found.file->path;
    if (found.state != SOURCE_SAME)
        found.remark = text_format("%s %s%s", path, caveat_of(found.state, recorded),
                                   found.state == SOURCE_CHANGED && recorded->is_newer
                                       ? ", and even then it was newer than the binary"
                                       : "");
    else if (strcmp(path, recorded->path) != 0)
        found.remark = text_format("%s is the same as %s was", path, recorded->path);
    return found;
}

static size_t index_of_line(const struct found_source *source, uint32_t number)
{
    if (source->state != SOURCE_CHANGED)
        return (size_t)number - 1;
    const struct excerpt_file *recorded = source->recorded;
    size_t at = VEC_PARTITION_POINT(&recorded->lines, line, line->number < number);
    if (at == recorded->lines.count || recorded->lines.items[at].number != number)
        return SIZE_MAX;
    const union map_value *index = map_find(&source->file->by_checksum, recorded->lines.items[at].checksum);
    return index ? index->number : SIZE_MAX;
}

char *found_source_line(const struct found_source *source, uint32_t number)
{
    size_t index = index_of_line(source, number);
    if (!source->file || index >= source->file->text.lines.count)
        return NULL;
    const char *text = source->file->text.lines.items[index];
    return text_format("%.*s%s", LONGEST_LINE, text,
                       strnlen(text, LONGEST_LINE + 1) > LONGEST_LINE ? "…" : "");
}

void sources_free(struct sources *sources)
{
    MAP_EACH (entry, &sources->by_path) {
        struct source_candidate *candidate = entry->value.pointer;
        map_free(&candidate->by_checksum);
        source_text_free(&candidate->text);
        error_free(candidate->error);
        free(candidate->path);
        free(candidate);
    }
    map_free(&sources->by_path);
}
