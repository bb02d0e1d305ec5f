#include "tracer/repair.h"

#include "base/map.h"
#include "tracer/children.h"
#include "tracer/controller.h"

#include <errno.h>

/* Parents first: once one is clean, so is every child that it has later. */
struct error *repair_family(const pid_vec *pids, pid_vec *repaired)
{
    CLEANUP(map_free) struct map seen = {0};
    AUTO_VEC pid_vec queue = {0};
    struct error *first_error = NULL;
    VEC_CLONE(&queue, pids);
    while (queue.count) {
        VEC_EACH (pid, &queue) {
            bool found = false;
            map_put(&seen, (uint64_t)*pid);
            AUTO_ERROR struct error *error = controller_repair(*pid, &found);
            if (found && !error)
                VEC_PUSH(repaired, *pid);
            if (error && error->code != ESRCH && !first_error)
                first_error = TAKE(error);
        }
        queue.count = 0;
        children_add(&seen, &queue);
    }
    return first_error;
}
