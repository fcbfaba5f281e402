/* Counts DRA devices on nodes, each class as one more resource. */
#pragma once

#include "cluster/cluster.h"
#include "cluster/objects/devices.h"

/* For cluster.c, after a change to the node, its slices, claims or pods, or to any class. */
void device_counts_update(struct node_info *node);
/* For a copy of a node that has only lost pods and claims. */
void device_counts_recount(struct node_info *node);

/* While a driver republishes a pool, only the slices of its latest generation count. */
bool slice_is_current(const struct node_info *node, const struct device_slice *slice);
/* How many claims may hold the device, and how many of those on the node's list do. */
int device_shares(const struct device *device);
int device_holders(const struct node_info *node, const struct device *device);
/* Devices that bound pods have, though no allocation shows it yet. */
int64_t devices_not_yet_seen(const struct node_info *node, const struct device_class *class);
/* Whether some of the class's devices belong to no one node. */
bool class_is_shared(const struct cluster *cluster, uint64_t resource);
/* Whether the planner may count too many devices there for the pod, one of so many in its gang. */
bool devices_are_guessed(const struct node_info *node, const struct pod *pod, size_t pods);

/* The pod's requests, with the devices of all its claims that are known. */
struct resources pod_claimed_resources(struct arena *arena, const struct cluster *cluster,
                                       const struct pod *pod);
/*
 * What a plan reserves for it: the same, but for devices that it would not take from its node's
 * free ones; with each claim that a count does not describe; and with its host ports, so that two
 * plans never count on one.
 */
struct resources pod_demand(struct arena *arena, const struct cluster *cluster,
                            const struct pod *pod);
