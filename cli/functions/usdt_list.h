/* `functions --usdt`: the static probes of some files. */
#pragma once

#include "cli/subjects.h"
#include "patcher/selection.h"
#include "report/table/table.h"

/* Those in the functions that the selection picks. */
void usdt_list(const subject_vec *subjects, const struct selection *selection, enum table_format format);
