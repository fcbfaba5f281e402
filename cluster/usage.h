/* The sums behind host_free. Only cluster.c calls these. */
#pragma once

#include "cluster/cluster.h"

void usage_set_node(struct host *host, const struct node *node); /* NULL when it goes */
void usage_count_pod(struct host *host, const struct pod *pod, int sign);
void usage_count_plan(struct host *host, const struct resources *demand, int sign);
void usage_clear_plans(struct host *host);
