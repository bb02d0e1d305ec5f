/* What the controller does when a watched site tells it that something is about to happen. */
#pragma once

#include "tracer/control/model.h"

/* Deals with the signal if it is a notice, and then also resumes, holds or lets go of the thread. */
bool notice_handle(struct thread *thread, const siginfo_t *info);
