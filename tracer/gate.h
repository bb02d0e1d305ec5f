/* Holds a launched command when its libraries are mapped and none of its code has run, for what needs its
 * addresses where there is no controller. */
#pragma once

#include "tracer/launch.h"

/* Stands in for launch_release(). After an error the command is dead or dying, and is left unreaped. */
struct error *gate_release_and_hold(struct launch *launch) MUST_CHECK;
/* Lets it go on, untraced. */
void gate_open(pid_t pid);
