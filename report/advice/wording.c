#include "report/advice/wording.h"

#include "base/embed.h"
#include "base/proc.h"
#include "report/match.h"
#include "report/queries.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

EMBED(advice_names_sql, "report/advice/names.sql");

#define PROGRAM "tripline "
#define WIDEST_NAME 70
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:/+-"

struct subject {
    char *name, *module;
    char *pattern; /* picks it and no other */
};

struct filling {
    const struct wording *wording;
    struct query *row;
    struct subject function, other;
};

typedef char *blank_filler(const struct filling *filling, const char *blank);

static void filling_free(struct filling *filling)
{
    struct subject *subjects[] = {&filling->function, &filling->other};
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        free(subjects[i]->name);
        free(subjects[i]->module);
        free(subjects[i]->pattern);
    }
}

/* -1 if there is none, or it is NULL. */
static int column_of(const struct query *row, const char *name)
{
    for (int i = 0; i < query_column_count(row); i++)
        if (strcmp(query_column_name(row, i), name) == 0)
            return query_type(row, i) == VALUE_NULL ? -1 : i;
    return -1;
}

static bool is_plain(const char *name)
{
    return *name && !name[strspn(name, PLAIN_CHARACTERS)] && strlen(name) <= WIDEST_NAME;
}

static struct error *find_subject(const struct filling *filling, const char *key, struct subject *subject)
{
    int column = column_of(filling->row, key);
    if (column < 0)
        return NULL;
    AUTO_QUERY struct query *query = NULL;
    TRY(query_named(filling->wording->store, advice_names_sql, "function", &query));
    query_restart_with(query, query_int(filling->row, column));
    if (!query_next(query))
        return query_error(query);
    subject->name = row_copy(query, 0, "?");
    subject->module = row_copy(query, 1, "?");
    bool is_typable = is_plain(subject->name) && !strchr(subject->name, '+') && is_plain(subject->module);
    subject->pattern = is_typable && query_int(query, 3)
                           ? text_format("%s@%s", subject->name, subject->module)
                           : function_place(subject->module, query_int(query, 2));
    return NULL;
}

static const struct subject *subject_in(const struct filling *filling, const char *blank)
{
    return strcmp(blank, "function") == 0 ? &filling->function
           : strcmp(blank, "other") == 0  ? &filling->other
                                          : NULL;
}

static char *fill_in_sentence(const struct filling *filling, const char *blank)
{
    const struct subject *subject = subject_in(filling, blank);
    if (subject)
        return shorten_name(subject->name ? subject->name : "[unknown]", WIDEST_NAME);
    int column = column_of(filling->row, blank);
    if (column < 0)
        return text_copy("[unknown]");
    const char *suffix = strrchr(blank, '_');
    if (suffix && strcmp(suffix, "_ns") == 0)
        return text_copy(units_duration(query_real(filling->row, column)).text);
    if (suffix && strcmp(suffix, "_share") == 0)
        return text_copy(units_share(query_real(filling->row, column)).text);
    if (query_type(filling->row, column) == VALUE_INT)
        return text_copy(units_count(query_int(filling->row, column)).text);
    if (query_type(filling->row, column) == VALUE_REAL)
        return text_copy(units_ratio(query_real(filling->row, column)).text);
    return row_copy(filling->row, column, "?");
}

static char *quote(const char *word)
{
    AUTO_FREE char *copy = text_copy(word);
    return command_quote((char *[]){copy, NULL});
}

/* In -o, a % would be expanded. */
static char *file_option(const struct advice_source *source, char option)
{
    if (source->is_default)
        return text_copy("");
    AUTO_VEC VEC(char) path = {0};
    for (const char *at = source->path; *at; at++) {
        if (*at == '%' && option == 'o')
            VEC_PUSH(&path, '%');
        VEC_PUSH(&path, *at);
    }
    VEC_PUSH(&path, '\0');
    AUTO_FREE char *quoted = quote(path.items);
    return text_format("-%c %s", option, quoted);
}

static char *same_target(const struct profile_session *session)
{
    if (!session->attached && !session->system_wide)
        return text_format("-- %s", session->command);
    double seconds = round((double)session->duration_ns / 1e9);
    return session->system_wide ? text_format("-a -d %.0f", fmax(seconds, 1))
                                : text_format("-p %" PRId64 " -d %.0f", session->pid, fmax(seconds, 1));
}

static char *fill_in_command(const struct filling *filling, const char *blank)
{
    const struct profile_session *session = filling->wording->session;
    bool is_again = strcmp(blank, "again") == 0;
    AUTO_FREE char *file = file_option(&filling->wording->source, is_again ? 'o' : 'i');
    AUTO_FREE char *target = same_target(session);
    const char *gap = *file ? " " : "";
    if (is_again)
        return text_format("%s%s%s", file, gap, target);
    if (strcmp(blank, "session") == 0)
        return text_format("%s%s-s %" PRId64, file, gap, session->id);
    if (strcmp(blank, "id") == 0)
        return text_format("%" PRId64, session->id);
    if (strcmp(blank, "file") == 0)
        return TAKE(file);
    const struct subject *subject = subject_in(filling, blank);
    AUTO_FREE char *word = fill_in_sentence(filling, blank);
    return quote(subject && subject->pattern ? subject->pattern : word);
}

/* NULL if the row has no such text, or if it would record a sum again. A blank that stays empty takes the
 * space after it along. */
static char *fill_in(const struct filling *filling, const char *key, blank_filler *fill)
{
    int column = column_of(filling->row, key);
    if (column < 0)
        return NULL;
    AUTO_FREE char *form = row_copy(filling->row, column, "?");
    if (filling->wording->session->parts && strstr(form, "{again}"))
        return NULL;
    char *rest = form, *text = text_copy(strsep(&rest, "{"));
    while (rest) {
        AUTO_FREE char *filled = fill(filling, strsep(&rest, "}"));
        const char *after = rest ? strsep(&rest, "{") : "";
        text_append(&text, "%s%s", filled, after + (!*filled && *after == ' '));
    }
    return text;
}

/* Spells as $'\x1b' what a terminal would obey or garble, so that what it shows is what a shell needs. */
static char *make_pastable(const char *command)
{
    /* The most that a byte can grow to. */
    char *text = alloc_zeroed(strlen(command) + strlen(PROGRAM), sizeof "'$'\\xff''");
    char *end = stpcpy(text, PROGRAM);
    bool is_quoted = false, is_escaped = false;
    for (const char *rest = command; *rest;) {
        struct glyph glyph = text_next_glyph(&rest);
        is_quoted ^= glyph.code == '\'' && !is_escaped;
        is_escaped = glyph.code == '\\' && !is_quoted && !is_escaped;
        const char *mark = is_quoted ? "'" : "";
        if (glyph.valid && !glyph_is_control(glyph))
            end = mempcpy(end, glyph.bytes, glyph.size);
        else
            for (size_t i = 0; i < glyph.size; i++)
                end += sprintf(end, "%s$'\\x%02x'%s", mark, (unsigned char)glyph.bytes[i], mark);
    }
    return text;
}

struct error *wording_apply(const struct wording *wording, struct query *row, struct advice_item *item)
{
    CLEANUP(filling_free) struct filling filling = {.wording = wording, .row = row};
    TRY(find_subject(&filling, "function_id", &filling.function));
    TRY(find_subject(&filling, "other_id", &filling.other));
    int stake = column_of(row, "at_stake_ns"), function = column_of(row, "function_id");
    item->at_stake_ns = stake < 0 ? (double)NAN : query_real(row, stake);
    item->function_id = function < 0 ? 0 : query_int(row, function);
    item->finding = fill_in(&filling, "finding", fill_in_sentence);
    item->evidence = fill_in(&filling, "evidence", fill_in_sentence);
    AUTO_FREE char *next = fill_in(&filling, "next", fill_in_command);
    item->next = next ? make_pastable(next) : NULL;
    item->function = TAKE(filling.function.name);
    item->module = TAKE(filling.function.module);
    return NULL;
}
