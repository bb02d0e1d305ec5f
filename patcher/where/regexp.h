/* SQLite has the REGEXP operator, and leaves its meaning to us: a POSIX extended expression. */
#pragma once

#include <sqlite3.h>

void regexp_define(sqlite3 *db);
