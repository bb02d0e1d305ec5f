/* The front process's end of the controller: it starts it, gives it orders and reads its messages. */
#pragma once

#include "tracer/controller.h"
#include "tracer/message.h"

struct link {
    pid_t controller; /* 0: there is none */
    int socket;
    VEC(uint8_t) inbox;
    size_t taken;
};

struct error *link_start(const struct controller_options *options, struct link *link) MUST_CHECK;
void link_send_target(const struct link *link, pid_t pid);
void link_order(const struct link *link, struct order order);

/* Reads what has come. False once the controller is gone. */
bool link_receive(struct link *link);
/* The next whole message, valid until the next link_receive(); or NULL. */
const struct message *link_next(struct link *link);

/* Has the controller leave its targets if it has not, and waits for it to exit. */
void link_close(struct link *link);
