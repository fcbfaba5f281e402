/* The sums behind node_available. Only cluster.c and view.c call these. */
#pragma once

#include "cluster/cluster.h"

void usage_set_node(struct node_info *node, const struct node *object); /* NULL when it goes */
void usage_count_pod(struct node_info *node, const struct pod *pod, int sign);
/* For a copy of a node. It lists no new resource, so the list may be in an arena. */
void usage_give_back(struct node_info *node, const struct resources *amounts);
