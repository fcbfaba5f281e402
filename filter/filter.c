#include "base/hash.h"
#include "filter/predicates.h"

/*
 * A plan asks the same of thousands of nodes, cycle after cycle, and searching their labels is
 * slow. So each node keeps its last few results: the question in the high bits, the answer in the
 * low.
 */
enum {
    ANSWER_BITS = 4,
    ANSWER_MASK = (1 << ANSWER_BITS) - 1,
    TRUST_ENTRY = 0 /* asked by the domain's number, so that no hash decides it */
};

static const struct {
    bool (*passes)(const struct filter *filter, const struct node_info *node);
    const char *cause;
} on_node[] = {
    {passes_node_selector, "does not match the pod's node selector"},
    {passes_node_affinity, "does not match the pod's node affinity"},
    {passes_cordon, "is cordoned"},
    {passes_taints, "has a taint that the pod does not tolerate"},
    {passes_topology_keys, "lacks a topology label of the pod's affinity"},
    {passes_spread_keys, "lacks a topology label of the pod's spread constraints"},
    {passes_features, "does not declare a feature that the pod needs"},
    {passes_volumes, "cannot reach one of the pod's volumes"},
    {passes_devices, "cannot reach the devices that the pod's claims hold"},
};

const struct filter *filter_new(struct arena *arena, const struct cluster *cluster,
                                const struct policy *policy, const struct pod *pod)
{
    return filter_among(arena, &(struct neighbours){.cluster = cluster}, policy, pod);
}

const struct filter *filter_among(struct arena *arena, const struct neighbours *neighbours,
                                  const struct policy *policy, const struct pod *pod)
{
    const struct cluster *cluster = neighbours->cluster;
    struct filter *filter = ARENA_NEW(arena, struct filter, 1);
    filter->policy = policy;
    filter->pod = pod;
    filter->trust_domain = trust_domain_of_pod(policy->trust, pod->object.namespace, &pod->labels);
    filter->burn_in = burn_in_of(cluster, pod);
    filter->likeness = cluster_closed_nodes(cluster) ? pod_likeness(pod) : 0;
    filter->node_hash = constraints_node_hash(pod->constraints);
    for (size_t i = 0; i < pod->constraints->affinity.count; i++)
        filter->node_hash =
            hash_text(filter->node_hash, pod->constraints->affinity.items[i].topology_key);
    volumes_prepare(arena, cluster, filter);
    devices_prepare(arena, cluster, filter);
    affinity_prepare(arena, neighbours, filter);
    filter->shape = filter->attracting.count ? constraints_hash(pod->constraints)
                                             : constraints_hash_but_pod_selectors(pod->constraints);
    return filter;
}

/* An answer is never 0, so 0 means that the node does not know. */
static unsigned recall(const struct node_info *node, size_t place, uint64_t question)
{
    uint64_t cached = atomic_load_explicit(&node->filter_cache[place], memory_order_relaxed);
    return (cached ^ question << ANSWER_BITS) <= ANSWER_MASK ? cached & ANSWER_MASK : 0;
}

static unsigned remember(const struct node_info *node, size_t place, uint64_t question,
                         unsigned answer)
{
    atomic_store_explicit(&((struct node_info *)node)->filter_cache[place],
                          question << ANSWER_BITS | answer, memory_order_relaxed);
    return answer;
}

static const char *check_node(const struct filter *filter, const struct node_info *node)
{
    size_t place = 1 + (uint32_t)(filter->node_hash >> 32) % (FILTER_CACHE_SIZE - 1);
    unsigned answer = recall(node, place, filter->node_hash);
    if (!answer) {
        unsigned passed = 0;
        while (passed < COUNT(on_node) && on_node[passed].passes(filter, node))
            passed++;
        answer = remember(node, place, filter->node_hash, passed + 1);
    }
    return answer <= COUNT(on_node) ? on_node[answer - 1].cause : NULL;
}

bool filter_closes(const struct filter *filter, const struct node_info *node)
{
    for (size_t i = 0; filter->likeness && i < COUNT(node->marks.closed_to); i++)
        if (node->marks.closed || node->marks.closed_to[i] == filter->likeness)
            return true;
    return false;
}

const char *filter_node_by_policy(const struct filter *filter, const struct node_info *node)
{
    const struct trust_policy *trust = filter->policy->trust;
    if (!node->object)
        return "does not exist";
    if (trust->count) {
        uint64_t domain =
            filter->trust_domain ? (uint64_t)(filter->trust_domain - trust->domains) : trust->count;
        unsigned answer = recall(node, TRUST_ENTRY, domain);
        if (!answer)
            answer = remember(node, TRUST_ENTRY, domain, 1U + passes_trust(filter, node));
        if (answer == 1)
            return "is outside the pod's trust domain";
    }
    if (filter_closes(filter, node))
        return "has just rejected a pod, and will be tried again";
    return passes_health(filter, node) ? NULL : "is marked as failed";
}

const char *filter_node(const struct filter *filter, const struct node_info *node, enum load load)
{
    const char *cause = node->object ? check_node(filter, node) : NULL;
    cause = cause ? cause : filter_node_by_policy(filter, node);
    if (cause || filter->nowhere)
        return cause ? cause : filter->nowhere;
    if (filter->pod->constraints->port_count && !passes_ports(filter, node, load))
        return "has one of the pod's host ports in use";
    if (filter->attracting.count && !passes_affinity(filter, node, load))
        return "is not near the pods that the pod's affinity asks for";
    if (filter->repelling.count && !passes_anti_affinity(filter, node, load))
        return "is near a pod that anti-affinity keeps the pod from";
    return NULL;
}

bool filter_minds_neighbours(const struct filter *filter)
{
    return filter->pod->constraints->port_count || filter->attracting.count ||
           filter->repelling.count;
}

static uint64_t volumes_hash(const struct constraints *constraints)
{
    return hash_strings(hash_strings(0, &constraints->volume_claims),
                        &constraints->new_volume_classes);
}

static bool same_claims(const struct pod *a, const struct pod *b)
{
    if (a->claim_count != b->claim_count)
        return false;
    for (size_t i = 0; i < a->claim_count; i++)
        if (!text_equal(a->claims[i].template, b->claims[i].template) ||
            (!a->claims[i].template && !text_equal(a->claims[i].claim, b->claims[i].claim)))
            return false;
    return volumes_hash(a->constraints) == volumes_hash(b->constraints);
}

bool filter_same(const struct pod *a, const struct pod *b)
{
    return a == b || (a->shape == b->shape && same_claims(a, b));
}

/* A bound pod is not in its own way, nor near itself. To a pod that waits it is both. */
static bool overlooks_a_neighbour(const struct filter *filter, const struct pod *pod)
{
    const struct constraints *own = filter->pod->constraints;
    return filter->pod->node_name && !pod->node_name && (own->port_count || own->affinity.count);
}

/* Its namespace says what a pod's volumes, claims and trust domain are. */
bool filter_serves(const struct filter *filter, const struct cluster *cluster,
                   const struct pod *pod)
{
    const struct pod *own = filter->pod;
    if (own == pod)
        return true;
    return filter_same(own, pod) && text_equal(own->object.namespace, pod->object.namespace) &&
           !overlooks_a_neighbour(filter, pod) && !filter->claim_nodes.count &&
           !pod_is_allocated(cluster, pod) && filter->burn_in == burn_in_of(cluster, pod) &&
           (!filter->likeness || filter->likeness == pod_likeness(pod));
}

static uint64_t neighbours_hash(const struct filter *filter)
{
    return domains_hash(domains_hash(HASH_START, &filter->attracting), &filter->repelling);
}

bool filter_equal(const struct filter *a, const struct filter *b)
{
    return a->shape == b->shape && a->attracts_itself == b->attracts_itself &&
           a->node_hash == b->node_hash && a->nowhere == b->nowhere &&
           a->trust_domain == b->trust_domain && a->likeness == b->likeness &&
           a->burn_in == b->burn_in && !overlooks_a_neighbour(a, b->pod) &&
           neighbours_hash(a) == neighbours_hash(b);
}
