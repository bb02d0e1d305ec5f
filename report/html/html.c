#include "report/html/html.h"

#include "base/embed.h"
#include "report/html/parts.h"
#include "report/joint/order.h"

#define DATA_MARK "{{data}}"

EMBED(html_bundle, BUILD_FOLDER "/report/html/bundle.html");

static void page_free(struct page *page)
{
    VEC_EACH (bystander, &page->bystanders) {
        free(bystander->name);
        free(bystander->module);
    }
    VEC_FREE(&page->bystanders);
    map_free(&page->known);
    per_free(&page->per);
    profile_free(&page->profile);
    json_free(&page->json);
}

static struct error *load(struct page *page)
{
    TRY(profile_load(page->store, &page->profile));
    TRY(profile_sort(&page->profile, NULL));
    TRY(metric_choose(&page->profile, NULL, false, &page->per, &page->time));
    return page->options->per ? per_find(page->store, page->options->per, &page->per) : NULL;
}

static struct error *put_data(struct page *page)
{
    json_begin(&page->json, NULL, JSON_OBJECT);
    page_put_session(page);
    page_put_functions(page);
    TRY(page_put_flames(page));
    TRY(page_put_arcs(page));
    TRY(page_put_tables(page));
    TRY(page_put_timings(page));
    TRY(page_put_code(page));
    page_put_bystanders(page);
    json_end(&page->json);
    return NULL;
}

struct error *html_write(struct store *store, const struct html_options *options, FILE *out)
{
    CLEANUP(page_free) struct page page = {.store = store, .options = options, .json = {.out = out}};
    TRY(load(&page));
    size_t before = (size_t)(strstr(html_bundle, DATA_MARK) - html_bundle);
    fwrite(html_bundle, 1, before, out);
    TRY(put_data(&page));
    fputs(html_bundle + before + strlen(DATA_MARK), out);
    return NULL;
}
