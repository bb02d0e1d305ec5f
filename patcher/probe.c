#include "patcher/probe_parser.h"

#include <fnmatch.h>

static char *on_one_line(const char *text)
{
    char *line = text_copy(text);
    for (char *byte = line; *byte; byte++)
        if (iscntrl((unsigned char)*byte))
            *byte = ' ';
    return line;
}

struct error *probe_mistake(const struct parser *parser, const char *at, const char *what)
{
    AUTO_FREE char *said = on_one_line(what);
    AUTO_FREE char *line = on_one_line(parser->text);
    int column = 0;
    for (const char *byte = parser->text; byte < at; byte++)
        column += (*byte & 0xc0) != 0x80;
    return error_new("at character %d, %s\n  %s\n  %*s^", column + 1, said, line, column, "");
}

static struct error *parse(struct parser *parser)
{
    if (strlen(parser->text) > PROBE_BYTES_MAX) {
        AUTO_FREE char *start = text_format("%.60s...", parser->text);
        AUTO_FREE char *what =
            text_format("a probe has at most %d bytes; shorten its name with *", PROBE_BYTES_MAX);
        return probe_mistake(&(struct parser){.text = start}, start, what);
    }
    TRY(probe_parse_place(parser));
    TRY(probe_parse_values(parser));
    return probe_parse_condition(parser);
}

static void probe_free(struct probe *probe)
{
    free(probe->text);
    pattern_free(&probe->pattern);
    free(probe->provider);
    free(probe->name);
    *probe = (struct probe){0};
}

struct error *probe_parse(const char *text, struct probe *probe)
{
    *probe = (struct probe){.text = text_copy(text)};
    struct error *error = parse(&(struct parser){.text = text, .at = text, .probe = probe});
    if (error)
        probe_free(probe);
    return error;
}

void probes_free(user_probe_vec *probes)
{
    VEC_EACH (probe, probes)
        probe_free(probe);
    VEC_FREE(probes);
}

/* DTrace, and so the manuals of programs, write query-start for query__start. */
static bool usdt_name_matches(const char *wanted, const char *name)
{
    if (fnmatch(wanted, name, 0) == 0)
        return true;
    AUTO_FREE char *dashed = text_copy(name);
    for (char *at = dashed; (at = strstr(at, "__"));) {
        *at++ = '-';
        memmove(at, at + 1, strlen(at));
    }
    return fnmatch(wanted, dashed, 0) == 0;
}

bool probe_names_usdt(const struct probe *probe, const struct usdt *usdt)
{
    return probe->kind == PROBE_USDT && fnmatch(probe->provider, usdt->provider, 0) == 0 &&
           usdt_name_matches(probe->name, usdt->name);
}

static const char *why_term_unreadable(const struct probe_term *term, const struct usdt *usdt)
{
    if (term->source == PROBE_CONSTANT)
        return NULL;
    if (term->source >= usdt->argument_count)
        return "the static probe has fewer arguments than were asked for";
    if (usdt->arguments[term->source].kind == OPERAND_UNREADABLE)
        return "an argument of the static probe is no integer, or is kept where tripline cannot read it";
    return NULL;
}

const char *probe_why_unreadable(const struct probe *probe, const struct usdt *usdt)
{
    const char *why = NULL;
    for (size_t i = 0; !why && i < probe->value_count; i++)
        why = why_term_unreadable(&probe->values[i], usdt);
    for (size_t i = 0; !why && i < probe->test_count; i++) {
        why = why_term_unreadable(&probe->tests[i].left, usdt);
        why = why ? why : why_term_unreadable(&probe->tests[i].right, usdt);
    }
    return why;
}
