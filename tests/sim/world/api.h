/* The API server: objects as JSON, their versions, and the one log that all watches read. */
#pragma once

#include "base/clock.h"
#include "base/format/json_merge.h"
#include "cluster/objects/node.h"
#include "cluster/objects/pod.h"

struct world;

/* One object, from its creation to its end. It stays readable after that. */
struct record {
    const char *name;
    const cJSON *json;
    const struct object *object; /* the latest version, as a watch delivers it */
    bool gone;
};

/* A pod's record, with what the fakes remember of it. */
struct sim_pod {
    struct record record;
    struct sim_workload *workload; /* NULL for a raw pod */
    int rank;
    int gpus, cpus;
    int host_port;
    const cJSON *affinity, *anti_affinity; /* with the next, only the first term counts */
    const cJSON *spread;

    int64_t next_attempt; /* the scheduler's */
    struct record *node;  /* from the scheduler's choice on, so before the binding arrives */
    int64_t binds_at;
    struct sim_claim *claim;

    int64_t bound_at;         /* while its kubelet is starting it; else 0 */
    const char *start_status; /* what that last reported */
    int64_t evicted_at;       /* by the taint of its unreachable node */
    int64_t ends_at;          /* it succeeds then */
    int64_t vanishes_at;      /* set by world_delete_pod, so a raw pod that terminates stays */
    bool hangs;               /* set it, and the pod never finishes terminating */
};

static inline const struct pod *pod_of(const struct sim_pod *pod)
{
    return (const struct pod *)pod->record.object;
}

static inline const struct node *node_of(const struct record *node)
{
    return (const struct node *)node->object;
}

struct change {
    struct watch_event event;
    struct record *record;
    const struct object *before; /* NULL at its creation */
    int64_t time;
};

struct records {
    struct record **items;
    size_t count;
};

struct api {
    struct kinds kinds;
    struct records pods, nodes, others;
    struct record *secret;  /* NULL until there is one */
    struct change *changes; /* an object's resourceVersion is its place here, from 1 */
    size_t change_count;
    struct sim_claim **claims;
    size_t claim_count;
    struct budget *budgets;
    size_t budget_count;
    struct start_rule *start_rules;
    size_t start_rule_count;
    struct kubelet_restart *restarts;
    size_t restart_count;
};

/* These skip what has gone. `break` does not leave them. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared. */
#define EACH_RECORD(type, each, records)                                                           \
    for (size_t each##_at = 0; each##_at < (records).count; each##_at++)                           \
        for (type *each = (type *)(records).items[each##_at];                                      \
             each && !((struct record *)each)->gone; each = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */
#define EACH_POD(pod, world) EACH_RECORD (struct sim_pod, pod, (world)->api.pods)
#define EACH_NODE(node, world) EACH_RECORD (struct record, node, (world)->api.nodes)

/*
 * Creates or replaces each object in the YAML, and gives the last. A new one gets a UID and a
 * creation time unless it has them. No controller acts on these; the scheduler and kubelets do.
 */
struct record *world_put(struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
/* Merges the inside of a mapping into the object, as in "spec: {parallelism: 5}". */
void world_patch(struct world *world, struct record *record, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* At once, with no grace period. */
void world_remove(struct world *world, struct record *record);

struct record *world_find(struct world *world, const struct kind *kind,
                          const char *name); /* or NULL */
struct record *world_object(struct world *world, const struct kind *kind, const char *name);
struct sim_pod *world_pod(struct world *world, const char *name);
struct record *world_node(struct world *world, const char *name);

const cJSON *api_parse(struct world *world, const char *yaml);
/* The tree with this text at the path, or without the key for NULL. The same tree if it has it. */
const cJSON *api_with(struct world *world, const cJSON *json, const char *const *path,
                      const char *text);
struct record *api_create(struct world *world, const struct kind *kind, const cJSON *json);
/* The record's own tree makes no new version. A change of the spec raises the generation. */
void api_update(struct world *world, struct record *record, const cJSON *json);
/* NULL if it has gone, or another has its name. */
struct record *api_by_uid(struct world *world, const struct kind *kind, const char *uid);

/* Shortens the lists. Not while one is being walked. */
void api_forget_the_gone(struct api *api);
void api_close(struct api *api);

static inline const char *or_nothing(const char *yaml)
{
    return yaml ? yaml : "";
}
