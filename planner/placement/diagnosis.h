/* Why a gang does not fit now, in words and in figures. */
#pragma once

#include "planner/placement/attempt.h"

struct diagnosis {
    const char *reason;
    /*
     * The domain of the required level with the most room, or the cluster. Its nodes are the
     * fleet's leaves from `first` on. NULL where no domain could help.
     */
    const struct domain *closest;
    int needed; /* members that need a node; of the shape that lacks room, if they differ */
    int room;   /* how many of those `closest` can take */
};

/* `could_fit`: it would fit on empty nodes. The reason lives in the snapshot's arena. */
struct diagnosis diagnose(struct snapshot *snapshot, const struct place_request *request,
                          bool could_fit);

/* The largest gang of whole nodes that could start in a domain now. */
struct gang_room {
    int nodes;
    int64_t gpus;
};

/* Why no gang can start on the node: "failed", "cordoned" or "not ready". Else NULL. */
const char *node_closure(const struct node_info *node);

/* Counts idle GPU nodes of one model that are not closed or claimed. */
struct gang_room largest_gang(struct planner_cache *cache, const struct overlay *overlay,
                              const struct domain *domain);
