/* spec.nodeSelector and required node affinity. */
#include "filter/predicates.h"

bool passes_node_selector(const struct filter *filter, const struct host *host)
{
    return selector_matches(&filter->pod->constraints->node_selector, &host->node->labels);
}

bool passes_node_affinity(const struct filter *filter, const struct host *host)
{
    return node_selector_matches(&filter->pod->constraints->node_affinity, host->node);
}
