/*
 * A pod without GPUs may go anywhere, except into the CPUs, memory or ports that a gang is about to
 * take. The scheduler keeps those for a pod that it has preempted for. Without the same here, a
 * victim's successor would come back, and be evicted again and again.
 */
#pragma once

#include "base/string_map.h"

struct extender_args;

/* The names of the nodes on which the pod would crowd out a plan, or work that has preempted. */
struct names *nodes_it_would_crowd(const struct extender_args *args);
