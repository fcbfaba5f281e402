/* A cache and a queue for tests of placement, with gangs that are built and not read from pods. */
#pragma once

#include "base/clock.h"
#include "planner/queue/queue.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct rig {
    struct arena arena;
    struct planner_cache *cache;
    struct ledger ledger;
    struct reservations *reservations; /* after the latest pass */
    struct strings spared;
    double wide_credit;
    int64_t revisit; /* as the latest pass asked */
    int64_t now;
};

/* `placement` is the policy's, as YAML in braces. `topology` is like "2x2x4x8", or NULL. */
void rig_open(struct rig *rig, const char *placement, const char *topology);
void rig_close(struct rig *rig);

/* `labels` is YAML without its braces. */
struct node_info *rig_node(struct rig *rig, const char *name, int gpus, const char *labels);
struct node_info *rig_node_named(const struct rig *rig, const char *name);

struct rig_pod {
    const char *name; /* the node's, if left out */
    const char *node;
    int gpus;
    int priority;
    const char *gang;
    int gang_size;
    bool terminating;
};

#define RIG_BIND(rig, ...) rig_bind((rig), (struct rig_pod){__VA_ARGS__})
void rig_bind(struct rig *rig, struct rig_pod pod);
void rig_delete(struct rig *rig, const char *pod_name);

/* Created now. */
struct gang *rig_gang(struct rig *rig, const char *name, int size, int gpus);
/* Gives a member a node, with its room reserved. */
void rig_fix(struct rig *rig, struct member *member, const char *node);

/* Drops all planned room. */
void rig_forget_plans(struct rig *rig);

/* One run of the queue over the gangs. Its plans and claims go to the ledger. */
#define RIG_PASS(rig, ...) rig_pass((rig), (struct gang *[]){__VA_ARGS__, NULL})
struct queue_result rig_pass(struct rig *rig, struct gang **gangs);

/* Names with spaces between: a gang's nodes by rank, a decision's claims, its sorted victims. */
const char *rig_nodes(struct rig *rig, const struct gang *gang);
const char *rig_claims(struct rig *rig, const struct decision *decision);
const char *rig_victims(struct rig *rig, const struct decision *decision);

/* From `least` to `most`, by the state that `dice` holds. */
int rig_roll(unsigned short dice[3], int least, int most);

/* Keeps each run of `size` ranks in one domain of the level. */
void rig_segment(struct rig *rig, struct gang *gang, int size, int level);
