/* Required pod affinity and anti-affinity, toward the pods that are bound. */
#include "cluster/fields/well_known.h"
#include "filter/predicates.h"

/* Namespaces are not watched, so of their labels only this one is known. */
#define NAMESPACE_NAME "kubernetes.io/metadata.name"

static bool selects_namespace(const struct selector *selector, const char *namespace)
{
    for (size_t i = 0; i < selector->count; i++)
        if (text_equal(selector->items[i].key, NAMESPACE_NAME) &&
            !requirement_holds(&selector->items[i], namespace))
            return false;
    return true;
}

bool term_selects(const struct pod_term *term, const struct pod *pod)
{
    const char *namespace = pod->object.namespace;
    return term->selects_pods &&
           (strings_contain(&term->namespaces, namespace) ||
            (term->selects_namespaces &&
             selects_namespace(&term->namespace_selector, namespace))) &&
           selector_matches(&term->pods, &pod->labels);
}

bool all_terms_select(const struct pod_terms *terms, const struct pod *pod)
{
    for (size_t i = 0; i < terms->count; i++)
        if (!term_selects(&terms->items[i], pod))
            return false;
    return terms->count > 0;
}

bool pod_is_attracted(const struct pod *pod, const struct pod *other)
{
    return all_terms_select(&pod->constraints->affinity, other);
}

static bool avoids(const struct pod *pod, const struct pod *other)
{
    const struct pod_terms *terms = &pod->constraints->anti_affinity;
    for (size_t i = 0; i < terms->count; i++)
        if (term_selects(&terms->items[i], other))
            return true;
    return false;
}

bool pods_repel(const struct pod *a, const struct pod *b)
{
    return ports_clash(a, b) || avoids(a, b) || avoids(b, a);
}

static bool read_namespace_labels(const struct pod_terms *terms)
{
    for (size_t i = 0; i < terms->count; i++)
        for (size_t at = 0; at < terms->items[i].namespace_selector.count; at++)
            if (!text_equal(terms->items[i].namespace_selector.items[at].key, NAMESPACE_NAME))
                return true;
    return false;
}

bool affinity_is_guessed(const struct pod *pod)
{
    return read_namespace_labels(&pod->constraints->affinity) ||
           read_namespace_labels(&pod->constraints->anti_affinity);
}

static void note(struct arena *arena, struct domain_sets *sets, const struct pod_term *term,
                 const struct node_info *node)
{
    const char *value = labels_get(&node->object->labels, term->topology_key);
    if (value)
        domains_add(arena, domains_for(arena, sets, term->topology_key), value);
}

/* One term of the pod, against its neighbours. */
struct weighing {
    struct arena *arena;
    struct filter *filter;
    const struct pod_term *term;
};

static bool is_itself(const struct weighing *weighing, const struct neighbour *other)
{
    return text_equal(other->pod->object.uid, weighing->filter->pod->object.uid);
}

static void note_if_attracting(void *context, const struct neighbour *other)
{
    const struct weighing *weighing = context;
    const struct pod_terms *terms = &weighing->filter->pod->constraints->affinity;
    if (!is_itself(weighing, other) && all_terms_select(terms, other->pod))
        for (size_t i = 0; i < terms->count; i++)
            note(weighing->arena, &weighing->filter->attracting, &terms->items[i], other->node);
}

static void note_if_avoided(void *context, const struct neighbour *other)
{
    const struct weighing *weighing = context;
    if (!is_itself(weighing, other) && term_selects(weighing->term, other->pod))
        note(weighing->arena, &weighing->filter->repelling, weighing->term, other->node);
}

static void note_if_repelling(void *context, const struct neighbour *other)
{
    const struct weighing *weighing = context;
    const struct pod_terms *terms = &other->pod->constraints->anti_affinity;
    for (size_t i = 0; i < terms->count && !is_itself(weighing, other); i++)
        if (term_selects(&terms->items[i], weighing->filter->pod))
            note(weighing->arena, &weighing->filter->repelling, &terms->items[i], other->node);
}

/* As far as a pod says without the table of workloads: a JobSet's have different controllers. */
static bool are_siblings(const struct pod *a, const struct pod *b)
{
    for (const char *const *key = WORDS(
             KEY_GANG, "jobset.sigs.k8s.io/jobset-name", "leaderworkerset.sigs.k8s.io/group-key",
             "training.kubeflow.org/job-name", "grove.io/podgang", "scheduling.x-k8s.io/pod-group",
             "scheduling.k8s.io/group-name", "kueue.x-k8s.io/pod-group-name");
         *key; key++)
        if (pod_setting(a, *key))
            return text_equal(pod_setting(a, *key), pod_setting(b, *key));
    if (a->group && b->group)
        return text_equal(a->group->key, b->group->key);
    return a->controller.uid && text_equal(a->controller.uid, b->controller.uid);
}

struct sibling_search {
    const struct pod *pod;
    bool found;
};

static void note_if_sibling(void *context, const struct pod *other)
{
    struct sibling_search *search = context;
    search->found = search->found || (!other->node_name && pod_is_attracted(search->pod, other) &&
                                      are_siblings(search->pod, other));
}

/* Workers that must be near their master cannot wait for it to be bound: it waits for them. */
static bool attracted_by_sibling(const struct cluster *cluster, const struct pod *pod)
{
    struct sibling_search search = {.pod = pod};
    cluster_pods_selected(cluster, &pod->constraints->affinity.items->pods, note_if_sibling,
                          &search);
    return search.found;
}

void affinity_prepare(struct arena *arena, const struct neighbours *neighbours,
                      struct filter *filter)
{
    const struct constraints *constraints = filter->pod->constraints;
    struct weighing weighing = {arena, filter, NULL};
    if (constraints->affinity.count)
        neighbours_selected(neighbours, &constraints->affinity.items->pods, note_if_attracting,
                            &weighing);
    for (size_t i = 0; i < constraints->anti_affinity.count; i++) {
        weighing.term = &constraints->anti_affinity.items[i];
        neighbours_selected(neighbours, &weighing.term->pods, note_if_avoided, &weighing);
    }
    neighbours_repelling(neighbours, filter->pod, note_if_repelling, &weighing);

    /* The first of a set of pods that attract each other may go anywhere. */
    filter->attracts_itself = all_terms_select(&constraints->affinity, filter->pod);
    bool first =
        constraints->affinity.count && filter->attracting.count == 0 &&
        (filter->attracts_itself || attracted_by_sibling(neighbours->cluster, filter->pod));
    for (size_t i = 0; !first && i < constraints->affinity.count; i++)
        domains_for(arena, &filter->attracting, constraints->affinity.items[i].topology_key);
    domains_sort(&filter->attracting);
    domains_sort(&filter->repelling);
}

bool passes_topology_keys(const struct filter *filter, const struct node_info *node)
{
    const struct pod_terms *terms = &filter->pod->constraints->affinity;
    for (size_t i = 0; i < terms->count; i++)
        if (!labels_get(&node->object->labels, terms->items[i].topology_key))
            return false;
    return true;
}

bool passes_affinity(const struct filter *filter, const struct node_info *node, enum load load)
{
    if (load == LOAD_RESIDENT && filter->attracts_itself)
        return true;
    for (size_t i = 0; i < filter->attracting.count; i++)
        if (!domains_hold(&filter->attracting.items[i], node->object))
            return false;
    return true;
}

bool passes_anti_affinity(const struct filter *filter, const struct node_info *node, enum load load)
{
    for (size_t i = 0; load != LOAD_RESIDENT && i < filter->repelling.count; i++)
        if (domains_hold(&filter->repelling.items[i], node->object))
            return false;
    return true;
}
