/* The names in the vendors' manuals, through libpfm4. */
#include "pmu/names/names.h"

#include <ctype.h>
#include <perfmon/pfmlib_perf_event.h>

struct error *vendor_encode(const char *name, struct event *event)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t argument = {.attr = &attr, .size = sizeof argument};
    int status = pfm_initialize() == PFM_SUCCESS
                     ? pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &argument)
                     : PFM_ERR_NOTFOUND;
    if (status == PFM_ERR_NOTFOUND)
        return error_coded(NAME_UNKNOWN, "libpfm4 does not know it on this processor");
    if (status != PFM_SUCCESS)
        return error_new("libpfm4 says: %s", pfm_strerror(status));
    /* Many PMUs refuse any exclusion, so those that were not asked for are taken back. */
    attr.exclude_hv = attr.exclude_user || attr.exclude_kernel;
    attr.exclude_guest = attr.exclude_guest && strstr(name, ":mh");
    event->attr = attr;
    event->has_own_rate = attr.sample_period != 0;
    return NULL;
}

static void list_event(known_names *names, const pfm_pmu_info_t *pmu, int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    size_t first = names->count;
    AUTO_FREE char *name = text_format("%s::%s", pmu->name, event.name);
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        AUTO_FREE char *masked = text_format("%s:%s", name, mask.name);
        known_names_add(names, masked, "vendor", mask.desc);
    }
    if (names->count == first)
        known_names_add(names, name, "vendor", event.desc);
    for (size_t i = first; i < names->count; i++)
        names->items[i].is_foreign = !pmu->is_present;
}

/* A server has dozens of boxes that differ only in their number. */
static bool is_later_box(const pfm_pmu_info_t *pmu)
{
    size_t stem = strlen(pmu->name);
    while (stem && isdigit((unsigned char)pmu->name[stem - 1]))
        stem--;
    return pmu->type == PFM_PMU_TYPE_UNCORE && strtol(pmu->name + stem, NULL, 10) > 0;
}

void vendor_list(known_names *names, bool with_foreign)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    for (unsigned id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm_get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || pmu.type == PFM_PMU_TYPE_OS_GENERIC ||
            (!pmu.is_present && (!with_foreign || is_later_box(&pmu))))
            continue;
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
            list_event(names, &pmu, index);
    }
}
