/* gangSettings: the topogate.io/ labels and annotations, against each other and the workload. */
#include "admit/check.h"

#include "gang/vetting.h"

/* Two templates that disagree are one contradiction. */
static bool already_said(const struct findings *findings, const char *message)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].action && text_equal(findings->items[i].message, message))
            return true;
    return false;
}

void check_gang_settings(struct inquiry *inquiry)
{
    const struct pod_view *pod = inquiry->pod;
    struct contradiction found =
        vet_terms(inquiry->arena, inquiry->policy, pod->document, pod->place.json);
    if (!found.message || already_said(inquiry->findings, found.message))
        return;
    struct place place = labels_get(&pod->annotations, found.key)
                             ? annotation_place(inquiry->arena, pod, found.key)
                             : label_place(inquiry->arena, pod, found.key);
    breach(inquiry, &place, NULL, "%s", found.message);
}
