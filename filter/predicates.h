/* What the files of this folder share. */
#pragma once

#include "cluster/objects/devices.h"
#include "filter/filter.h"
#include "policy/trust.h"

/* Some values of one node label. */
struct domains {
    const char *key;
    struct strings values; /* sorted by domains_sort */
};

struct domain_sets {
    struct domains *items;
    size_t count;
};

/* The set for this key, added if it is new. The address holds until the next call. */
struct domains *domains_for(struct arena *arena, struct domain_sets *sets, const char *key);
void domains_add(struct arena *arena, struct domains *domains, const char *value);
void domains_sort(struct domain_sets *sets);
bool domains_hold(const struct domains *domains, const struct node *node);
uint64_t domains_hash(uint64_t hash, const struct domain_sets *sets);

struct node_selectors {
    struct node_selector *items; /* all must hold */
    size_t count;
};

struct filter {
    const struct policy *policy;
    const struct pod *pod;
    const char *nowhere; /* a cause that holds on every node, or NULL */
    uint64_t node_hash;  /* of all that the predicates on the node alone depend on */

    /* Of its constraints. The domains below stand for its terms, unless a pod draws it. */
    uint64_t shape;

    const struct trust_domain *trust_domain;
    const char *burn_in; /* the UID of its probe's run, or NULL */
    uint64_t likeness;   /* the pod's, if any node is closed; else 0 */

    struct node_selectors volume_nodes;
    struct domain_sets volume_domains; /* the node must be in each */
    struct node_selectors claim_nodes;

    struct domain_sets attracting; /* the node must be in each */
    bool attracts_itself;
    struct domain_sets repelling; /* and in none of these */
};

/* Each fills its part of the filter. The first two add theirs to `node_hash`. */
void volumes_prepare(struct arena *arena, const struct cluster *cluster, struct filter *filter);
void devices_prepare(struct arena *arena, const struct cluster *cluster, struct filter *filter);
void affinity_prepare(struct arena *arena, const struct neighbours *neighbours,
                      struct filter *filter);

/* Predicates on the node alone, whose results are kept. */
bool passes_cordon(const struct filter *filter, const struct node_info *node);
bool passes_taints(const struct filter *filter, const struct node_info *node);
bool passes_node_selector(const struct filter *filter, const struct node_info *node);
bool passes_node_affinity(const struct filter *filter, const struct node_info *node);
bool passes_topology_keys(const struct filter *filter, const struct node_info *node);
bool passes_spread_keys(const struct filter *filter, const struct node_info *node);
bool passes_features(const struct filter *filter, const struct node_info *node);
bool passes_volumes(const struct filter *filter, const struct node_info *node);
bool passes_devices(const struct filter *filter, const struct node_info *node);
bool passes_trust(const struct filter *filter, const struct node_info *node);

/* Predicates on what runs there. */
bool passes_ports(const struct filter *filter, const struct node_info *node, enum load load);
bool passes_affinity(const struct filter *filter, const struct node_info *node, enum load load);
bool passes_anti_affinity(const struct filter *filter, const struct node_info *node,
                          enum load load);

bool ports_clash(const struct pod *a, const struct pod *b);
bool term_selects(const struct pod_term *term, const struct pod *pod);
bool all_terms_select(const struct pod_terms *terms, const struct pod *pod);

const char *burn_in_of(const struct cluster *cluster, const struct pod *pod);
bool passes_health(const struct filter *filter, const struct node_info *node);
