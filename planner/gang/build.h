/* Turns a gang's pods and their workload into a gang. */
#pragma once

#include "cluster/cluster.h"
#include "planner/gang/gang.h"
#include "planner/gang/index.h"

/*
 * NULL if there is no live member. `cliques`: some node has the NVLink clique label. A gang whose
 * placeholders would take more than `placeholder_bytes` has none, and waits.
 */
struct gang *gang_build(const struct membership_context *context, const struct cluster *cluster,
                        const struct gang_pods *pods, bool cliques, size_t placeholder_bytes);
/* The same for a pod that is in no gang. */
struct gang *gang_of_one(const struct membership_context *context, const struct cluster *cluster,
                         const struct pod *pod, const char *key, bool cliques);

/* The rest is shared by the steps, one a file. */

struct role_builder {
    const char *name;
    const struct role *declared;      /* by the workload, or NULL */
    const struct indexed_pod *sample; /* a live member, or NULL */
    int live;
    int size;  /* before any member succeeded; -1 if it is not known */
    int owed;  /* members that should be running now */
    int hosts; /* in each replica */
    struct gang_spec spec;
};

struct gang_builder {
    const struct membership_context *context;
    const struct cluster *cluster;
    struct gang_pods *pods; /* a copy, in which the roles and ranks are worked out */
    struct gang *gang;
    struct arena *scratch; /* for what grows with the stated size, which one pod may set */
    size_t placeholder_bytes;

    struct indexed_pod **live; /* the members that exist */
    size_t live_count;
    size_t bound;
    int bystanders; /* pods that count toward a stated size, but are no members */

    const struct indexed_pod *first; /* the oldest live member */
    const struct workload_row *row;  /* NULL unless they all come from one workload */
    const struct workload *workload; /* or NULL */
    struct role_builder *roles;      /* as the gang's */
    struct gang_spec spec;           /* of the whole */

    enum {
        ROLLOUT_NONE,
        ROLLOUT_OF_WAITING, /* no old pod runs: they are left out, and the new ones are ordered */
        ROLLOUT_OF_RUNNING, /* each new pod starts as soon as it can */
    } rollout;

    int workload_size;   /* by the workload alone; -1 if it is not known */
    int full_size;       /* the same, unless the pods give one */
    int minimum;         /* of a PodGroup, in members; 0 without one */
    int group_minimum;   /* the same, in pods of every sort */
    bool whole_segments; /* its segments run through all its roles */
};

/* Keeps the first error, which also takes the place of any other reason. */
void builder_fail(struct gang_builder *builder, struct spec_error error);
/* Keeps the first reason. */
void builder_wait(struct gang_builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);

bool pod_is_older(const struct pod *a, const struct pod *b);

/* lws_restart.c: when a new leader was made, if the last one's workers are still there; else 0. */
int64_t lws_restarted_at(const struct store *store, const struct gang_pods *pods);
/* rollout.c */
void builder_find_rollout(struct gang_builder *builder);
/* roles.c: the roles that must run together, and each live member's `role`. */
void builder_find_roles(struct gang_builder *builder);
/* size.c: a role's size and what it owes; then the gang's, and its minimum. */
void builder_size_role(const struct gang_builder *builder, struct role_builder *role);
void builder_find_size(struct gang_builder *builder);
void builder_find_minimum(struct gang_builder *builder);
/* merge_spec.c: what the members ask, and whether they agree with each other and the size. */
void builder_merge_spec(struct gang_builder *builder);
void builder_check_size(struct gang_builder *builder);
/* ranks.c: gives each live member its `rank`, and the number that all ranks are below. */
int builder_assign_ranks(struct gang_builder *builder);
/* placeholder.c: whether the role's missing pods come only once others run; then one of them. */
bool builder_role_is_ordered(const struct gang_builder *builder, int role);
const struct pod *builder_placeholder(const struct gang_builder *builder, int role,
                                      int rank); /* or NULL */

/* Once the members are lined up. levels.c: our keys, the operators' and the groups'. */
void builder_add_levels(struct gang_builder *builder, bool cliques);
/* bystanders.c */
void builder_mind_bystanders(struct gang_builder *builder);
/* Of so many pods like this one, how many no node has room for. */
int pods_without_room(const struct gang_builder *builder, const struct pod *pod, int count,
                      enum load load);
/* rdma_boundary.c */
void builder_add_rdma_boundary(struct gang_builder *builder);
/* foreign_requests.c */
void builder_note_foreign_requests(struct gang_builder *builder);
/* kueue.c */
void builder_add_kueue_topology(struct gang_builder *builder);
/* affinity.c */
void gang_add_affinity(struct arena *arena, const struct cluster *cluster, struct gang *gang);
