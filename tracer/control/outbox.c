#include "tracer/control/outbox.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define GO_PATIENCE_MS 10000
#define BACKLOG_BYTES ((size_t)4 << 20)

void *outbox_add(struct controller *controller, enum message_type type, size_t size, size_t tail)
{
    size_t total = (size + tail + 7) & ~(size_t)7;
    VEC_RESERVE(&controller->outbox, controller->outbox.count + total);
    struct message *message = memset(controller->outbox.items + controller->outbox.count, 0, total);
    *message = (struct message){.size = (uint32_t)total, .type = type, .time_ns = clock_now_ns()};
    controller->outbox.count += total;
    return message;
}

void outbox_signal(struct controller *controller, enum message_type type)
{
    OUTBOX_ADD(controller, type, message, 0);
}

void outbox_text(struct controller *controller, enum message_type type, const char *text)
{
    size_t size = strlen(text) + 1;
    memcpy(OUTBOX_ADD(controller, type, message_text, size)->text, text, size);
}

void outbox_note(struct controller *controller, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (!map_put(&controller->notes, hash_bytes(0, text, strlen(text)))->number++)
        outbox_text(controller, MESSAGE_NOTE, text);
}

void outbox_uncounted(struct controller *controller, const struct binary *binary, const char *why,
                      const elf_addr *entries, size_t count)
{
    struct message_uncounted *message =
        OUTBOX_ADD(controller, MESSAGE_UNCOUNTED, message_uncounted, count * sizeof *entries);
    message->binary = binary->serial;
    message->count = (uint32_t)count;
    snprintf(message->why, sizeof message->why, "%s", why);
    if (count)
        memcpy(message->entries, entries, count * sizeof *entries);
}

void outbox_refusal(struct controller *controller, const struct binary *binary,
                    struct wanted_function function, const char *why)
{
    struct message_no_details *message =
        OUTBOX_ADD(controller, MESSAGE_NO_DETAILS, message_no_details, strlen(why) + 1);
    message->binary = binary->serial;
    message->function = function;
    memcpy(message->why, why, strlen(why) + 1);
}

void outbox_no_replica(struct controller *controller, const struct binary *binary, const struct site *site,
                       const char *why)
{
    struct requests lost = selection_beyond_entry(
        controller->options->selection, (struct requests){site->details, site->hooks, site->probes});
    outbox_refusal(controller, binary,
                   (struct wanted_function){site->function->address, lost.details, lost.hooks, lost.probes},
                   why);
}

void outbox_code(const struct space *space, const struct module *module, const struct site *site,
                 run_addr start, uint32_t size, const struct stub_span *spans, size_t count)
{
    VEC_EACH (process, &space->processes) {
        struct message_stub *message =
            OUTBOX_ADD(space->controller, MESSAGE_STUB, message_stub, count * sizeof *spans);
        message->pid = (*process)->pid;
        message->binary = module->binary->serial;
        message->entry = site->function->address;
        message->start = start;
        message->size = size;
        message->count = (uint32_t)count;
        for (size_t i = 0; i < count; i++)
            message->spans[i] = spans[i];
    }
}

void outbox_common_code(const struct space *space, run_addr start, uint32_t size)
{
    VEC_EACH (process, &space->processes) {
        struct message_stub *message = OUTBOX_ADD(space->controller, MESSAGE_STUB, message_stub, 0);
        message->pid = (*process)->pid;
        message->start = start;
        message->size = size;
    }
}

bool outbox_flush(struct controller *controller)
{
    while (controller->outbox_sent < controller->outbox.count) {
        ssize_t sent = send(controller->socket, controller->outbox.items + controller->outbox_sent,
                            controller->outbox.count - controller->outbox_sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        if (sent < 0)
            break;
        controller->outbox_sent += (size_t)sent;
    }
    controller->outbox.count = controller->outbox_sent = 0;
    return false;
}

bool outbox_is_backed_up(const struct controller *controller)
{
    return controller->outbox.count - controller->outbox_sent > BACKLOG_BYTES;
}

bool outbox_read_order(const struct controller *controller, struct order *order)
{
    ssize_t got = 0;
    while ((got = recv(controller->socket, order, sizeof *order, MSG_WAITALL)) < 0 && errno == EINTR)
        continue;
    return got == sizeof *order;
}

/* The target is stopped meanwhile, and must not stay so because the front process is. */
bool outbox_await_go(struct controller *controller)
{
    for (;;) {
        struct pollfd front = {.fd = controller->socket,
                               .events = outbox_flush(controller) ? POLLIN | POLLOUT : POLLIN};
        if (poll(&front, 1, GO_PATIENCE_MS) == 0) {
            outbox_text(controller, MESSAGE_FAILED,
                        "tripline was held up while it started, and has let the program go");
            return false;
        }
        struct order order;
        if (front.revents & ~POLLOUT)
            return outbox_read_order(controller, &order) && order.type == ORDER_GO;
    }
}

void outbox_await_close(struct controller *controller)
{
    while (outbox_flush(controller))
        poll(&(struct pollfd){.fd = controller->socket, .events = POLLOUT}, 1, -1);
    for (struct order order; outbox_read_order(controller, &order);)
        continue;
}
