#include "report/export/formats.h"

static const struct export_format formats[] = {
    {"pprof", EXPORT_NO_INLINE, true, pprof_write},
    {"callgrind", EXPORT_EVENT, false, callgrind_write},
    {"gmon", EXPORT_EVENT | EXPORT_MODULE, true, gmon_write},
    {"folded", EXPORT_EVENT | EXPORT_OFF_CPU | EXPORT_NO_INLINE | EXPORT_BY, false, folded_write},
    {"lcov", EXPORT_MODULE, false, lcov_write},
    {"dot", EXPORT_EVENT | EXPORT_MODULE | EXPORT_NODES, false, dot_write},
    {"order", EXPORT_MODULE, false, link_order_write},
};

const struct export_format *export_format_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}
