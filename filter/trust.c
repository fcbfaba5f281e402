/* The nodes of a trust domain are its own, and its pods stay on them. */
#include "filter/predicates.h"

bool passes_trust(const struct filter *filter, const struct host *host)
{
    return trust_allows_node(filter->policy->trust, filter->trust_domain, &host->node->labels);
}
