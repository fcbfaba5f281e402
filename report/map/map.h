/* `topogate map`: the fabric's GPU nodes, with what is free, who runs where and what is sick. */
#pragma once

#include "report/common/bandwidth.h"
#include "report/common/capacity.h"
#include "report/common/status.h"

/* A gang with its short name on the map: A to Z, then AA and so on. */
struct map_gang {
    const struct gang_status *status;
    const char *tag;
};

struct node_user {
    const struct map_gang *gang;
    int64_t gpus;
    bool planned; /* some of its members here are not bound yet */
};

/* A node that has GPUs, or a fault that may have taken them. */
struct cell {
    const struct topology_leaf *leaf;
    int64_t gpus;
    int64_t used;        /* by bound pods and planned room */
    const char *closure; /* as node_closure gives it */
    struct node_user *occupants;
    size_t occupant_count;
    const struct map_gang *claimant;
};

/* A domain above the nodes. Those that are one unlabelled node are not areas. */
struct area {
    const struct domain *domain;
    int64_t gpus;
    int64_t free; /* on nodes that are not closed */
    struct gang_room largest;
    bool uplink_degraded; /* of a rack */
    struct cell *cells;
    size_t cell_count;
    size_t loose_count; /* the last so many cells are in no child */
    struct area *children;
    size_t child_count;
};

struct map {
    const struct cluster_status *cluster_status;
    const struct topology *topology;
    struct area cluster;
    struct level_room levels[MAX_LEVELS + 2]; /* the cluster, then each tier */
    size_t level_count;
    struct map_gang *gangs; /* the largest first, then the queue in its order */
    size_t gang_count;
    struct health_faults faults;
};

/* Rewinds the whole queue: a gang that could start but is not planned holds no room here. */
struct map map_of(struct cluster_status *cluster_status);
int64_t cell_free(const struct cell *cell);

cJSON *map_json(const struct map *map);
/* The same without the gangs. */
cJSON *map_fabric_json(const struct map *map);
void map_write_text(FILE *out, const struct map *map);
/* The map, with what `explain` says of each gang. `policy` names the one in use. */
void map_write_html(FILE *out, struct cluster_status *cluster_status, const char *policy);
