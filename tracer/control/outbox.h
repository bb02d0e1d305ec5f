/* The controller's end of the socket. Messages are queued, so that a front process that is slow, or stopped
 * by Ctrl-Z, never holds up a trap. */
#pragma once

#include "tracer/control/model.h"

/* Queues a message of `size` bytes and a `tail`, all zeroes but for the header, and returns it to be filled
 * in before anything else is queued. */
void *outbox_add(struct controller *controller, enum message_type type, size_t size, size_t tail);
#define OUTBOX_ADD(controller, type, name, tail) \
    ((struct name *)outbox_add(controller, type, sizeof(struct name), tail))

/* Queues a message that is nothing but a vector of `changes`, unless that is empty. */
#define OUTBOX_ADD_CHANGES(controller, type, name, vec)                    \
    do {                                                                   \
        if (!(vec)->count)                                                 \
            break;                                                         \
        size_t size_ = (vec)->count * VEC_ITEM_SIZE(vec);                  \
        struct name *message_ = OUTBOX_ADD(controller, type, name, size_); \
        message_->count = (uint32_t)(vec)->count;                          \
        memcpy(message_->changes, (vec)->items, size_);                    \
    } while (0)

void outbox_signal(struct controller *controller, enum message_type type);
void outbox_text(struct controller *controller, enum message_type type, const char *text);
/* Tells the user, unless the same has been said before. */
void outbox_note(struct controller *controller, const char *format, ...) PRINTF_LIKE(2, 3);
/* With no entries: all of the binary's functions. */
void outbox_uncounted(struct controller *controller, const struct binary *binary, const char *why,
                      const elf_addr *entries, size_t count);
void outbox_refusal(struct controller *controller, const struct binary *binary,
                    struct wanted_function function, const char *why);
/* Refuses all that the site wants of a replica. */
void outbox_no_replica(struct controller *controller, const struct binary *binary, const struct site *site,
                       const char *why);
/* Code of ours that serves the site. */
void outbox_code(const struct space *space, const struct module *module, const struct site *site,
                 run_addr start, uint32_t size, const struct stub_span *spans, size_t count);
/* Code of ours that serves no one function, so that samples there are not taken for the program's. */
void outbox_common_code(const struct space *space, run_addr start, uint32_t size);

/* Sends what the socket takes now, and returns whether anything is left. */
bool outbox_flush(struct controller *controller);
/* Whether the front process is so far behind that what can wait should. */
bool outbox_is_backed_up(const struct controller *controller);
/* Waits for one. False if the socket is closed. */
bool outbox_read_order(const struct controller *controller, struct order *order);
/* Sends everything, then waits for an order. False unless it is ORDER_GO. */
bool outbox_await_go(struct controller *controller);
/* Sends everything, then waits until the front process has closed its end. */
void outbox_await_close(struct controller *controller);
