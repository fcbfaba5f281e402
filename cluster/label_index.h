/*
 * Finds the pods that a selector may select, and those whose anti-affinity may select a pod,
 * without a look at every pod. It knows only the label keys that some pod selects by, so it costs
 * nothing where none has affinity or spread constraints. Finished pods are left out.
 */
#pragma once

#include "cluster/objects/pod.h"
#include "cluster/objects/store.h"

/* Starts zeroed. */
struct label_index {
    struct label_key *keys;
    struct pod_bucket *repelling; /* bound pods, by the labels that their anti-affinity lists */
};

/* The store has `new` in place of `old` already. Either may be NULL. */
void label_index_update(struct label_index *index, const struct store *store, const struct pod *old,
                        const struct pod *new);
void label_index_clear(struct label_index *index);

typedef void pod_visitor(void *context, const struct pod *pod);

/* How many pods label_index_selected would visit, or SIZE_MAX for all. */
size_t label_index_count(const struct label_index *index, const struct selector *selector);
/* Both may visit more than match, in any order. The first visits none twice. */
void label_index_selected(const struct label_index *index, const struct store *store,
                          const struct selector *selector, pod_visitor *visit, void *context);
void label_index_repelling(const struct label_index *index, const struct pod *pod,
                           pod_visitor *visit, void *context);
