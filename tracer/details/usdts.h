/* What USDT probes need beside their snippets. */
#pragma once

#include "tracer/control/model.h"

/* Says which of the binary's cannot give what is asked of them. */
void usdts_announce(struct controller *controller, const struct binary *binary);
/* Adds the edits that raise their semaphores, so that the program passes them. */
void usdts_enable(const struct space *space, const struct module *module, edit_vec *edits);
