/*
 * The nodes as they would be once some pods have gone. A node that differs is a copy, so all that
 * reads nodes can read a view. It holds until the cluster changes.
 */
#pragma once

#include "cluster/cluster.h"

struct cluster_view;

struct cluster_view *view_new(struct arena *arena, const struct cluster *cluster);

/* The node itself, if it does not differ or `view` is NULL. A copy holds until the next change. */
const struct node_info *view_node(struct cluster_view *view, const struct node_info *node);
bool view_lacks(const struct cluster_view *view, const struct node_info *node,
                const struct pod *pod);

/*
 * Takes a pod away, or puts it back. Its claims go once no pod has them. For a pod that is only
 * planned on the node, the room is freed that the overlay has for its `demand`.
 */
void view_set_gone(struct cluster_view *view, const struct node_info *node, const struct pod *pod,
                   const struct resources *demand, bool gone);
/* Frees the node's claims that were reserved only for pods that have gone. False if it has none. */
bool view_free_abandoned_claims(struct cluster_view *view, const struct node_info *node);
/* Keeps the claims of a pod that is not bound yet. Call it before any pod goes. */
void view_keep_claims(struct cluster_view *view, const struct pod *pod);
