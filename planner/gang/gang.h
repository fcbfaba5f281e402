/* A gang as it stands now. It lives in an arena, and borrows from the cache until that changes. */
#pragma once

#include "base/list.h"
#include "filter/filter.h"

enum {
    MOST_CONFINEMENTS = 16
};

/* The members that one template makes: a replicated job, a Ray group, a replica type. */
struct gang_role {
    const char *name; /* NULL if the workload has no roles */
    int first_rank;
    int ranks;
    int hosts; /* so many ranks in a row share a rack if they can; or 0 */
    /* In an elastic gang: */
    int least; /* the members that it needs */
    int unit;  /* so many ranks in a row start together */
};

/*
 * Keeps each subgroup of members in one domain of a level, or on one value of a node label. A
 * role's required level, segments and affinity among members all come to this.
 */
struct confinement {
    int level; /* an index for policy_level, or -1 */
    const char *label;
    const struct strings *values; /* of the label, sorted: the only ones allowed; NULL for any */
    bool if_possible;             /* a subgroup that no value could hold takes the fewest instead */
    int subgroup_count;           /* all their numbers are below it */
};

/* Anti-affinity or a host port, between classes of members. */
struct separation {
    const char *label; /* of the nodes; NULL for the node itself */
    bool *between;     /* by class * class_count + class */
};

struct member {
    const struct pod *pod;        /* for a placeholder, one like the pod that is to come */
    int rank;                     /* unique, and below the size that the gang started with */
    int role;                     /* an index into the gang's roles */
    int *subgroups;               /* by confinement; -1 for none */
    int affinity_class;           /* equal for members that every separation treats alike */
    struct resources demand;      /* its requests, and the devices that it claims */
    struct node_info *node;       /* where it is bound or planned; NULL if it needs a node */
    const char *former_node;      /* where this rank ran before, or NULL */
    struct reservation *reserved; /* its room on that node, until it is bound */
    int64_t issued;               /* the ledger's generation that gave the node to this pod, or 0 */
    bool bound;
    bool allocated;   /* as pod_is_allocated says */
    bool placeholder; /* its pod does not exist yet */
    bool pinned;      /* Kueue has chosen its node */
};

struct gang {
    const char *key; /* differs between two gangs that have had the same name */
    const char *namespace;
    const char *name;
    struct owner workload; /* all NULL for bare pods */
    const char *scheduler_name;
    int32_t priority;
    int64_t created;
    bool lone;        /* it stands for a pod outside any gang */
    uint64_t arrival; /* in the order first seen, as creation times are whole seconds */

    /* A lone pod's line, as planner/queue/lone_lines.h forms it: */
    const struct gang *alike_ahead; /* the next, or NULL */
    size_t alike_behind;

    size_t size;         /* members that should be running now */
    size_t min_size;     /* 0 unless it is elastic: then it may run with this many */
    size_t elastic_size; /* with those that have succeeded, if it has ever been elastic; else 0 */
    struct member *members; /* by rank; no terminating or finished pod is among them */
    size_t member_count;
    bool uniform;   /* its members are known to have one demand, filter and run time */
    size_t leaving; /* its terminating pods that still hold a node */
    struct gang_role *roles;
    size_t role_count; /* 0 stands for one without a name */

    int required_level;        /* of the whole: an index for policy_level, or -1 */
    const char *replica_label; /* all gangs of its Grove replica share one value of it; or NULL */
    struct confinement *confinements;
    int confinement_count;
    struct separation *separations;
    size_t separation_count;
    int class_count;
    int64_t patience; /* its own, or the policy's */

    /* Why it cannot be planned, whatever is free: "3 of 4 members exist", or an error. */
    const char *not_ready_reason;
    const char *invalid_key;  /* the pod key at fault, if the reason is an error */
    size_t placeholder_bytes; /* what its placeholders take, or would if they were allowed */
    bool foreign_gate;        /* a member is behind another controller's scheduling gate */
    bool minds_other_pods;    /* by its affinity, or the room for its pods without GPUs */
    /*
     * One of those that is made only once the members run and has no node, or else its template.
     * While no member is bound, it is set only if no node has room for it. Or NULL.
     */
    const struct pod *late_pod;
    const struct pod *master; /* if it is bound, and is no member; or NULL */
    int64_t quiet_period;     /* pods may come or go: it starts once none has for this long */
    struct strings ignored;   /* what it asks of placement that is not honoured, and why */

    const int *indexed_ranks; /* of its entries in the index, as of this build */
    struct strings refused;   /* nodes that the scheduler has lately refused it */
    struct strings avoided;   /* nodes where its pods have failed to start, the latest last */
    bool avoids_firmly;       /* it takes none of those even as a last resort */
};

struct gangs {
    struct gang **items;
    size_t count;
};

/* With members of its own; all else is shared. */
struct gang *gang_copy(struct arena *arena, const struct gang *gang);
/* How many have a node, and how many are bound. */
size_t members_with_nodes(const struct gang *gang);
size_t members_bound(const struct gang *gang);

/* Whether they ask for the same, and may use the same nodes. Anti-affinity may tell roles apart. */
bool same_shape(const struct member *a, const struct member *b);

/* Whether every member that should be running is bound. */
bool gang_is_whole(const struct gang *gang);

/* Whether it is elastic, and the members that have a node are enough for it to run. */
bool gang_has_minimum(const struct gang *gang);

/* Whether it is ready, and either of those. */
bool gang_is_running(const struct gang *gang);
/* Whether a required level or a confinement binds it. */
bool gang_is_confined(const struct gang *gang);
/* Whether two members of an elastic gang start together. */
bool same_unit(const struct gang *gang, const struct member *a, const struct member *b);

/* NULL if its workload has no roles. */
const char *member_role_name(const struct gang *gang, const struct member *member);

/*
 * Makes a subgroup of the members that have equal `keys`, leaving out those with 0, and joins it
 * with those that it overlaps. NULL takes every member. A level for all becomes the required level.
 */
void gang_confine(struct arena *arena, struct gang *gang, struct confinement where,
                  const uint64_t *keys);

bool confinement_allows(const struct confinement *confinement, const struct node_info *node);

/* A node label as a confinement: the policy's level, if it has one by that label. */
struct confinement confinement_by_label(const struct policy *policy, const char *label);

/* Adds to `ignored`, unless it is there. */
void gang_note_ignored(struct arena *arena, struct gang *gang, const char *message);
