#include "base/clock.h"
#include "cluster/fields/well_known.h"
#include "filter/filter.h"
#include "planner/reconcile/cycle.h"

#define REFUSAL_LASTS (2 * MINUTE)
#define ANNOTATE_BOUND_FOR (5 * SECOND)

struct restore {
    struct cycle_state *cycle;
    struct gang_cycle *entry;
    struct cluster *cluster;
    const struct pod *filtered; /* the pod that `filter` was made for */
    const struct filter *filter;
    struct plan spare_room; /* room that no living member has; a taken assignment loses its node */
    bool *served;           /* by member: it has been offered an assignment */
};

static bool suits(struct restore *restore, const struct member *member,
                  const struct node_info *node, enum load load)
{
    const struct pod *pod = member->pod;
    if (!node || !node->object || strings_contain(&restore->entry->gang->refused, node->name))
        return false;
    if (!restore->filtered || !filter_same(restore->filtered, pod)) {
        restore->filtered = pod;
        restore->filter = filter_new(restore->cycle->arena, restore->cluster,
                                     cache_policy(restore->cycle->cache), pod);
    }
    return !filter_node(restore->filter, node, load) &&
           node_still_holds(node, &member->demand, load);
}

static bool predecessor_is_leaving(const struct restore *restore, const struct node_info *node)
{
    for (size_t i = 0; node && i < node->pod_count; i++)
        if (node->pods[i]->object.deleting &&
            text_equal(cache_gang_key(restore->cycle->cache, restore->cycle->arena, node->pods[i]),
                       restore->entry->gang->key))
            return true;
    return false;
}

static void keep_node(struct restore *restore, size_t index, struct node_info *node, int64_t issued)
{
    struct member *member = &restore->entry->gang->members[index];
    member->node = node;
    restore->entry->issued[index] = issued;
    overlay_assume(&restore->cycle->overlay, node, &member->demand);
}

static void note_refusal(struct restore *restore, const struct pod *pod,
                         const struct assignment *assignment)
{
    struct cycle_state *cycle = restore->cycle;
    struct gang_cycle *entry = restore->entry;
    backoff_add(&entry->state->refused_nodes, assignment->node, cycle->now + REFUSAL_LASTS);
    /* Else a long search would come back to its first nodes before it had tried the last. */
    backoff_renew(entry->state->refused_nodes, cycle->now + REFUSAL_LASTS);
    entry->gang->refused = backoff_names(&entry->state->refused_nodes, cycle->arena, cycle->now,
                                         &cycle->actions->revisit);
    cycle->actions->refusals++;
    cycle_event(cycle, entry->gang, true, "GangReplanned",
                arena_printf(cycle->arena, "gang %s: the scheduler refused node %s for %s: %.600s",
                             entry->gang->name, assignment->node, pod->object.name,
                             pod->unschedulable));
}

/* Gives whether every assignment that names a pod still stands. */
static bool keep_assignments(struct restore *restore, const struct plan *plan)
{
    struct gang_cycle *entry = restore->entry;
    struct arena *arena = restore->cycle->arena;
    bool *taken = ARENA_NEW(arena, bool, plan->assignment_count);
    bool intact = true;
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        const struct member *member = &entry->gang->members[i];
        const struct assignment *assignment =
            member->placeholder ? NULL : plan_assignment(plan, member->pod->object.uid);
        if (!assignment)
            continue;
        taken[assignment - plan->assignments] = true;
        struct node_info *node = cluster_node(restore->cluster, assignment->node);
        if (member->bound) {
            entry->issued[i] = member->node == node ? assignment->issued : 0;
            continue;
        }
        if (release_refused(entry, member->pod, assignment))
            note_refusal(restore, member->pod, assignment);
        if (suits(restore, member, node, LOAD_BOUND))
            keep_node(restore, i, node, assignment->issued);
        else
            intact = false;
    }
    for (size_t i = 0; i < plan->assignment_count; i++) {
        if (!taken[i]) {
            *ARENA_PUSH(arena, restore->spare_room.assignments,
                        restore->spare_room.assignment_count) = plan->assignments[i];
            intact = intact && !plan->assignments[i].pod;
        }
    }
    return intact;
}

static void add_freed_assignments(struct restore *restore, const struct plan *plan)
{
    struct arena *arena = restore->cycle->arena;
    struct actions *actions = restore->cycle->actions;
    const struct plan *freed = &restore->entry->state->freed;
    for (size_t i = 0; i < freed->assignment_count; i++) {
        if (plan_assignment(plan, freed->assignments[i].pod))
            continue;
        struct assignment assignment = assignment_copy(arena, &freed->assignments[i]);
        *ARENA_PUSH(arena, restore->spare_room.assignments, restore->spare_room.assignment_count) =
            assignment;
        *ARENA_PUSH(arena, actions->departures, actions->departure_count) =
            (struct departure){arena_strdup(arena, restore->entry->gang->key), assignment};
    }
}

/*
 * The member either gets the assignment's node or needs a new one. The assignment is spent both
 * ways.
 */
static void succeed(struct restore *restore, size_t index, struct assignment *assignment)
{
    struct cycle_state *cycle = restore->cycle;
    struct member *member = &restore->entry->gang->members[index];
    struct node_info *node = cluster_node(restore->cluster, assignment->node);
    member->former_node = assignment->node;
    restore->served[index] = true;
    assignment->node = NULL;
    if (suits(restore, member, node, LOAD_BOUND)) {
        keep_node(restore, index, node, member->placeholder ? 0 : cycle->ledger->generation + 1);
    } else if (predecessor_is_leaving(restore, node) &&
               suits(restore, member, node, LOAD_RESIDENT)) {
        keep_node(restore, index, node, 0);
        restore->entry->reason = arena_printf(
            cycle->arena, "rank %d returns to %s once its old pod there has terminated",
            member->rank, node->name);
    }
}

/* Another rank's node may break a rule between members, so then the queue chooses. */
static bool may_inherit(const struct gang *gang, const struct member *member,
                        const struct assignment *assignment)
{
    const struct gang_role *role = &gang->roles[member->role];
    bool same_role =
        gang->role_count == 1 || assignment->rank < 0 ||
        (assignment->rank >= role->first_rank && assignment->rank < role->first_rank + role->ranks);
    bool unconfined = true;
    for (int i = 0; i < gang->confinement_count; i++)
        unconfined = unconfined && member->subgroups[i] == gang->members[0].subgroups[i] &&
                     member->subgroups[i] == gang->members[gang->member_count - 1].subgroups[i];
    return same_role && unconfined && resources_equal(&assignment->demand, &member->demand);
}

static void hand_over(struct restore *restore, bool same_rank)
{
    const struct gang *gang = restore->entry->gang;
    size_t count = restore->spare_room.assignment_count;
    /* Held assignments and members are both in rank order, so each search goes on from the last. */
    size_t next = 0;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        for (size_t tried = 0;
             tried < count && !member->node && !member->bound && !restore->served[i]; tried++) {
            struct assignment *assignment = &restore->spare_room.assignments[next++ % count];
            if (assignment->node && (same_rank ? assignment->rank == member->rank
                                               : may_inherit(gang, member, assignment)))
                succeed(restore, i, assignment);
        }
    }
}

static void hold_spares(struct restore *restore, size_t wanted)
{
    struct plan *spare = &restore->entry->spare;
    for (size_t i = 0; i < restore->spare_room.assignment_count && spare->assignment_count < wanted;
         i++) {
        struct assignment assignment = restore->spare_room.assignments[i];
        struct node_info *node =
            assignment.node ? cluster_node(restore->cluster, assignment.node) : NULL;
        if (node && node->object) {
            assignment.pod = NULL;
            *ARENA_PUSH(restore->cycle->arena, spare->assignments, spare->assignment_count) =
                assignment;
            overlay_assume(&restore->cycle->overlay, node, &assignment.demand);
        }
    }
}

/* The plans that release 0.1 stored for the gang's roles, as one. */
static const struct plan *former_plans(struct cycle_state *cycle, const struct gang *gang)
{
    struct plan *merged = ARENA_NEW(cycle->arena, struct plan, 1);
    struct strings seen = {0};
    for (size_t i = 0; cycle->ledger->plan_count && i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        const char *key =
            labels_get(&member->pod->annotations, KEY_PLAN)
                ? membership_former_key(cycle->arena, cache_policy(cycle->cache), member->pod)
                : NULL;
        const struct plan *plan = key ? ledger_plan(cycle->ledger, key) : NULL;
        if (!plan || strings_contain(&seen, key))
            continue;
        *ARENA_PUSH(cycle->arena, seen.items, seen.count) = key;
        const struct assignment *own = plan_assignment(plan, member->pod->object.uid);
        for (size_t at = 0; at < plan->assignment_count; at++) {
            struct assignment assignment = plan->assignments[at];
            assignment.rank =
                own && assignment.rank >= 0 ? assignment.rank + member->rank - own->rank : -1;
            *ARENA_PUSH(cycle->arena, merged->assignments, merged->assignment_count) = assignment;
        }
    }
    plan_sort(merged);
    return merged;
}

void restore_plan(struct cycle_state *cycle, struct gang_cycle *entry)
{

    struct gang *gang = entry->gang;
    struct restore restore = {
        .cycle = cycle, .entry = entry, .cluster = cache_cluster(cycle->cache)};
    const struct plan *plan = ledger_plan(cycle->ledger, gang->key);
    plan = plan ? plan : former_plans(cycle, gang);
    bool intact = keep_assignments(&restore, plan);
    bool released = restore.spare_room.assignment_count < plan->assignment_count;

    if (entry->bound)
        add_freed_assignments(&restore, plan);
    if (entry->state->gave_up)
        restore.spare_room.assignment_count = 0;
    if (!gang->foreign_gate) {
        restore.served = ARENA_NEW(cycle->arena, bool, gang->member_count);
        hand_over(&restore, true);
        hand_over(&restore, false);
    }

    size_t unassigned = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        unassigned += !gang->members[i].node && !gang->members[i].bound;
    size_t missing = gang->size > gang->member_count ? gang->size - gang->member_count : 0;
    if (entry->bound)
        hold_spares(&restore, missing + (gang->foreign_gate ? unassigned : 0));
    else if (!intact || !released || (unassigned && !gang_has_minimum(gang)) ||
             gang->not_ready_reason)
        withdraw_plan(cycle, entry); /* while nothing runs, a new plan is better than a patch */
    if (!waves_can_finish(cycle, gang))
        withdraw_plan(cycle, entry);
}

void withdraw_plan(struct cycle_state *cycle, struct gang_cycle *entry)
{
    struct cluster *cluster = cache_cluster(cycle->cache);
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        struct member *member = &entry->gang->members[i];
        if (member->node && !member->bound) {
            overlay_forget(&cycle->overlay, member->node, &member->demand);
            member->node = NULL;
            entry->issued[i] = 0;
        }
        if (!entry->bound)
            member->former_node = NULL;
    }
    for (size_t i = 0; i < entry->spare.assignment_count; i++)
        overlay_forget(&cycle->overlay, cluster_node(cluster, entry->spare.assignments[i].node),
                       &entry->spare.assignments[i].demand);
    entry->spare = (struct plan){0};
    entry->reason = NULL;
}

struct plan plan_to_store(struct cycle_state *cycle, const struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    struct plan plan = {.gang = arena_strdup(cycle->arena, gang->key), .priority = gang->priority};
    bool needed = entry->spare.assignment_count > 0;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        if (!member->node || (member->bound && !entry->issued[i]))
            continue;
        /*
         * Bound members keep their assignments to the end, which spares a commit for each of them.
         */
        struct assignment assignment = {.pod = entry->issued[i] ? member->pod->object.uid : NULL,
                                        .node = member->node->name,
                                        .rank = member->rank,
                                        .issued = entry->issued[i],
                                        .demand = member->demand};
        *ARENA_PUSH(cycle->arena, plan.assignments, plan.assignment_count) =
            assignment_copy(cycle->arena, &assignment);
        needed = needed || !member->bound ||
                 (!cycle->replay && !labels_get(&member->pod->annotations, KEY_PLAN) &&
                  !cycle_due(cycle, entry->state->progress_at + ANNOTATE_BOUND_FOR));
    }
    for (size_t i = 0; i < entry->spare.assignment_count; i++)
        *ARENA_PUSH(cycle->arena, plan.assignments, plan.assignment_count) =
            assignment_copy(cycle->arena, &entry->spare.assignments[i]);
    plan.assignment_count = needed ? plan.assignment_count : 0;
    plan_sort(&plan);
    return plan;
}
