/* spec.tolerations, against a node's taints and its cordon. */
#include "filter/predicates.h"

static bool tolerates(const struct constraints *constraints, const struct taint *taint)
{
    for (size_t i = 0; i < constraints->toleration_count; i++) {
        const struct toleration *toleration = &constraints->tolerations[i];
        if ((!toleration->key || text_equal(toleration->key, taint->key)) &&
            (!toleration->value || text_equal(toleration->value, taint->value)) &&
            (!toleration->effect || text_equal(toleration->effect, taint->effect)))
            return true;
    }
    return false;
}

bool passes_taints(const struct filter *filter, const struct host *host)
{
    for (size_t i = 0; i < host->node->taint_count; i++)
        if (!tolerates(filter->pod->constraints, &host->node->taints[i]))
            return false;
    return true;
}

bool passes_cordon(const struct filter *filter, const struct host *host)
{
    static const struct taint cordon = {"node.kubernetes.io/unschedulable", "", "NoSchedule"};
    return !host->node->cordoned || tolerates(filter->pod->constraints, &cordon);
}
