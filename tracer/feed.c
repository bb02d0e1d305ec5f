#include "tracer/feed.h"

#include "base/map.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct feed {
    pthread_mutex_t lock; /* of the news */
    struct feed_news news;
    int bell;      /* an eventfd, for the news */
    int wishes[2]; /* a pipe */
    struct map texts;
};

struct error *feed_create(struct feed **feed)
{
    struct feed *made = NEW(struct feed);
    *made = (struct feed){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .wishes = {-1, -1}};
    if (made->bell < 0 || pipe2(made->wishes, O_CLOEXEC | O_NONBLOCK) != 0) {
        struct error *error = error_errno("cannot set up the live view");
        feed_free(made);
        return error;
    }
    *feed = made;
    return NULL;
}

void feed_free(struct feed *feed)
{
    feed_news_free(&feed->news);
    cleanup_close(&feed->bell);
    cleanup_close(&feed->wishes[0]);
    cleanup_close(&feed->wishes[1]);
    MAP_EACH (entry, &feed->texts)
        free(entry->value.pointer);
    map_free(&feed->texts);
    free(feed);
}

const char *feed_keep(struct feed *feed, const char *text)
{
    return map_keep_text(&feed->texts, text);
}

bool feed_has_room(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    bool has_room = !feed->news.frames.count;
    pthread_mutex_unlock(&feed->lock);
    return has_room;
}

static void unlock_and_ring(struct feed *feed)
{
    pthread_mutex_unlock(&feed->lock);
    eventfd_write(feed->bell, 1);
}

void feed_put_frame(struct feed *feed, struct feed_frame frame)
{
    pthread_mutex_lock(&feed->lock);
    VEC_PUSH(&feed->news.frames, frame);
    unlock_and_ring(feed);
}

void feed_put_note(struct feed *feed, const char *note)
{
    pthread_mutex_lock(&feed->lock);
    VEC_PUSH(&feed->news.notes, text_copy(note));
    unlock_and_ring(feed);
}

void feed_answer(struct feed *feed, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *answer = text_vformat(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&feed->lock);
    free(feed->news.answer);
    feed->news.answer = answer;
    unlock_and_ring(feed);
}

void feed_end(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->news.has_ended = true;
    unlock_and_ring(feed);
}

int feed_wish_fd(const struct feed *feed)
{
    return feed->wishes[0];
}

bool feed_take_wish(const struct feed *feed, uint32_t *wish)
{
    return read(feed->wishes[0], wish, sizeof *wish) == sizeof *wish;
}

int feed_news_fd(const struct feed *feed)
{
    return feed->bell;
}

struct feed_news feed_take_news(struct feed *feed)
{
    eventfd_read(feed->bell, &(eventfd_t){0});
    pthread_mutex_lock(&feed->lock);
    struct feed_news news = feed->news;
    feed->news = (struct feed_news){.has_ended = news.has_ended};
    pthread_mutex_unlock(&feed->lock);
    return news;
}

void feed_news_free(struct feed_news *news)
{
    VEC_EACH (frame, &news->frames)
        VEC_FREE(&frame->rows);
    VEC_EACH (note, &news->notes)
        free(*note);
    VEC_FREE(&news->frames);
    VEC_FREE(&news->notes);
    free(TAKE(news->answer));
}

void feed_wish(const struct feed *feed, uint32_t wish)
{
    /* The pipe is full only under a key that has been held down for minutes. */
    (void)!write(feed->wishes[1], &wish, sizeof wish);
}
