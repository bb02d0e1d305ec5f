-- name: hit
INSERT OR FAIL INTO hit (id, thread_id, site_id, time_ns, arg0, arg1, arg2, arg3, arg4, arg5, retval)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);
