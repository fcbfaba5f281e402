/* Gets the denials that `explain` may quote. */
#pragma once

#include "cluster/objects/store.h"
#include "kube/client/client.h"
#include "report/explain/denials.h"

struct found_denials {
    struct store *store; /* holds those from the API server; the caller frees it */
    struct denials list;
};

/*
 * Those that could bear on the gang, workload or pod of this name, and whose workload is not known
 * to be gone. A reader who may not list Events gets none.
 */
struct found_denials denials_fetch(struct kube *kube, struct arena *arena, const char *namespace,
                                   const char *name);
/* Those of one namespace, among the Events of a store. */
struct denials denials_in(struct arena *arena, const struct store *store, const char *namespace);
