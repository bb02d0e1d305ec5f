/* Debian's redis-server is a link to redis-check-rdb, and a process's mappings tell only of the latter. */
#pragma once

/* The path of the file that `name` leads to by a link: a path, or a program's or a library's name in the
 * usual places. NULL if there is no link. */
char *link_follow(const char *name);
