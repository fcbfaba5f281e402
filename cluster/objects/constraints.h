/* What a pod's spec asks of its node and its neighbours, room aside. */
#pragma once

#include "cluster/objects/node.h"

/* matchLabelKeys and mismatchLabelKeys that name labels which a template does not have yet. */
struct label_keys {
    struct strings same;
    struct strings different;
};

/* A required term of pod affinity or anti-affinity. */
struct pod_term {
    const char *topology_key;
    struct selector pods;
    bool selects_pods;         /* a term without a selector matches no pod */
    struct strings namespaces; /* the pod's own, if the term has neither these nor a selector */
    struct selector namespace_selector;
    bool selects_namespaces;
    struct label_keys unmerged;
};

struct pod_terms {
    struct pod_term *items;
    size_t count;
};

/* A topology spread constraint with DoNotSchedule. The other sort never keeps a pod off a node. */
struct spread_constraint {
    const char *topology_key;
    const char *namespace;
    struct selector pods; /* without requirements it counts no pod */
    int max_skew;
    int min_domains;
    bool honors_node_affinity;
    bool honors_taints;
    bool counts_itself;
    struct label_keys unmerged;
};

/* A term of preferred node affinity. */
struct node_preference {
    struct node_term term;
    int weight;
};

struct host_port {
    const char *name;    /* as a resource: "host port 8080/TCP" */
    const char *address; /* NULL for every address */
};

struct constraints {
    struct selector node_selector;
    struct node_selector node_affinity;
    struct node_preference *preferences;
    size_t preference_count;
    struct strings features; /* that the node must declare */
    struct toleration *tolerations;
    size_t toleration_count;
    struct pod_terms affinity;
    struct pod_terms anti_affinity;
    struct spread_constraint *spread;
    size_t spread_count;
    struct host_port *ports;
    size_t port_count;
    struct strings volume_claims;
    struct strings new_volume_classes; /* of a placeholder's claims that are yet to be made */
};

/*
 * With `settled`, for a pod that topogate will never place or take as a model, it reads only what
 * gets in other pods' way.
 */
const struct constraints *constraints_read(struct reader *reader, const cJSON *spec,
                                           const struct labels *labels, const struct object *pod,
                                           bool settled);

/* For a pod made from a template, once it has its controller's labels. Copies what it changes. */
void constraints_merge_label_keys(struct arena *arena, struct constraints *constraints,
                                  const struct labels *labels);

/* Of the parts that depend on the node alone, such as its selector and tolerations. */
uint64_t constraints_node_hash(const struct constraints *constraints);
/* Of all but the volume claims. */
uint64_t constraints_hash(const struct constraints *constraints);
/* Nor of its affinity and anti-affinity, nor of which pods its spread constraints count. */
uint64_t constraints_hash_but_pod_selectors(const struct constraints *constraints);
uint64_t constraints_spread_selectors_hash(uint64_t hash, const struct constraints *constraints);
