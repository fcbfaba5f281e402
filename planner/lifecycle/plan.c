#include "cluster/fields/well_known.h"
#include "planner/lifecycle/cycle.h"

struct restore {
    struct cycle *cycle;
    struct gang_cycle *entry;
    struct gang *gang;
    int64_t end; /* of the gang's run, if it started now */
    const struct filter *filter;
    struct plan spare; /* room that no living member has; a spent assignment loses its node */
    bool *offered;     /* by member: it has been offered one of those */
    size_t undecided;  /* members whose old node is held while the queue looks for a better */
};

/* Whether a node that was planned for the member can still take it. */
static bool still_suits(struct restore *restore, const struct member *member,
                        const struct node_info *node, enum load load)
{
    const struct pod *pod = member->pod;
    if (!node || !node->object || strings_contain(&restore->gang->refused, node->name))
        return false;
    struct planner_cache *cache = restore->cycle->cache;
    if (!restore->filter || !filter_serves(restore->filter, cache_cluster(cache), pod))
        restore->filter = cache_filter(cache, restore->cycle->arena, pod);
    return !filter_node(restore->filter, node, load) &&
           node_still_holds(node, &member->demand, load);
}

/* Each refusal renews the others, or a long search would come back to its first nodes. */
static void note_refusal(struct restore *restore, const struct pod *pod, const char *node)
{
    struct cycle *cycle = restore->cycle;
    struct life *life = &restore->entry->life;
    life->refused = strings_copy(cycle->arena, &life->refused);
    *LIST_PUSH(cycle->arena, &life->refused) = arena_strdup(cycle->arena, node);
    life->refused_until = cycle->timers.now.monotonic + REFUSED_NODE_AVOIDED_FOR;
    waits_until(&cycle->timers, life->refused_until);
    restore->gang->refused = life->refused;
    life->in_vain.was_refused = true;
    cycle->outbox.actions->refusals++;
    outbox_gang_event(&cycle->outbox, restore->gang, true, "GangReplanned",
                      "gang %s: the scheduler refused node %s for %s: %.600s", restore->gang->name,
                      node, pod->object.name, pod->unschedulable);
}

static void add_spare(struct restore *restore, struct assignment assignment)
{
    *ARENA_PUSH(restore->cycle->arena, restore->spare.assignments,
                restore->spare.assignment_count) = assignment;
}

/* Gives whether every assignment that names a pod still stands. */
static bool keep_assignments(struct restore *restore, const struct plan *plan)
{
    struct cycle *cycle = restore->cycle;
    struct gang *gang = restore->gang;
    bool *taken = ARENA_NEW(cycle->arena, bool, plan->assignment_count);
    bool intact = true;
    for (struct member *member = gang->members; member < gang->members + gang->member_count;
         member++) {
        const struct assignment *assignment =
            member->placeholder ? NULL : plan_assignment(plan, member->pod->object.uid);
        if (!assignment)
            continue;
        taken[assignment - plan->assignments] = true;
        struct node_info *node = cache_node(cycle->cache, assignment->node);
        if (member->bound) {
            member->issued = member->node == node ? assignment->issued : 0;
            continue;
        }
        if (release_is_refused(cycle, member->pod, assignment->issued))
            note_refusal(restore, member->pod, assignment->node);
        if (still_suits(restore, member, node, LOAD_BOUND))
            member_reserve(cycle->reservations, gang, member, node, assignment->issued,
                           restore->end);
        else
            intact = false;
    }
    for (size_t i = 0; i < plan->assignment_count; i++) {
        struct assignment spare = plan->assignments[i];
        if (taken[i])
            continue;
        intact = intact && !spare.pod;
        spare.vacated |= spare.pod != NULL;
        add_spare(restore, spare);
    }
    return intact;
}

/* The planner is woken when that pod is overdue. */
static bool predecessor_is_leaving(const struct restore *restore, const struct node_info *node)
{
    struct cycle *cycle = restore->cycle;
    for (size_t i = 0; node && i < node->pod_count; i++) {
        const struct pod *pod = node->pods[i];
        int64_t leaves_at = pod_leaves_at(cycle->reservations, pod);
        if (leaves_at != NEVER &&
            text_equal(cache_gang_key(cycle->cache, cycle->arena, pod), restore->gang->key))
            return waits_until_wall(&cycle->timers, leaves_at + OVERDUE_AFTER);
    }
    return false;
}

/* It is a hold until the step ends, so that a higher priority in the queue may still take it. */
static void hold_for_member(struct restore *restore, struct member *member, struct node_info *node,
                            int64_t issued, const struct assignment *assignment)
{
    member_reserve(restore->cycle->reservations, restore->gang, member, node, 0, restore->end);
    member->issued = member->placeholder ? 0 : issued;
    member->reserved->vacated = assignment->vacated && !member->issued;
}

/*
 * A pod takes the room that its plan kept for it. One that returns, or takes another rank's room,
 * must pass all that a new member would; and where the node is not sound, the queue chooses.
 */
static void offer(struct restore *restore, struct member *member, struct assignment *assignment)
{
    struct cycle *cycle = restore->cycle;
    struct node_info *node = cache_node(cycle->cache, assignment->node);
    bool is_new = assignment->rank != member->rank || (assignment->vacated && !member->placeholder);
    struct place_request request = decision_request(
        &(struct decision){restore->gang, .run_time = gang_run_time(cycle->cache, restore->gang)},
        cycle->timers.now.wall);
    request.occupant.returns = true;
    request.occupant.can_be_requeued =
        cycle->reservations->booking_count && pod_can_be_requeued(cycle->cache, member->pod);
    const char *name = member->former_node = assignment->node;
    restore->offered[member - restore->gang->members] = true;
    assignment->node = NULL;
    if (!still_suits(restore, member, node, LOAD_RESIDENT) ||
        (is_new && !member->pinned &&
         reservation_against(cycle->reservations, node, &request.occupant)))
        return;

    struct node_health health = node_health(node);
    bool suits = still_suits(restore, member, node, LOAD_BOUND);
    /* That leaves out devices: a sibling's may count twice, as allocated and as reserved. */
    bool has_room = suits && (member->placeholder ||
                              overlay_slots(&cycle->reservations->overlay, node, &member->demand));
    if (has_room && (!is_new || (health.health == HEALTH_OK && !health.uplink_degraded &&
                                 place_allows(cycle_snapshot(cycle), &request, member, node)))) {
        hold_for_member(restore, member, node, cycle->ledger->generation + 1, assignment);
    } else if (!has_room && !strings_contain(&restore->gang->avoided, name) &&
               predecessor_is_leaving(restore, node)) {
        hold_for_member(restore, member, node, 0, assignment);
        restore->entry->returning = arena_printf(
            cycle->arena, "rank %d returns to %s once its old pod there has terminated",
            member->rank, name);
    } else if (suits) {
        assignment->node = name;
        restore->undecided++;
    }
}

static bool may_inherit(const struct gang *gang, const struct member *member,
                        const struct assignment *assignment)
{
    const struct gang_role *role = &gang->roles[member->role];
    return (gang->role_count == 1 || assignment->rank < 0 ||
            (assignment->rank >= role->first_rank &&
             assignment->rank < role->first_rank + role->ranks)) &&
           resources_equal(&assignment->demand, &member->demand);
}

static void hand_over(struct restore *restore, bool same_rank)
{
    struct gang *gang = restore->gang;
    size_t count = restore->spare.assignment_count;
    /* Holds and members are both in rank order, so each search goes on from the last. */
    size_t next = 0;
    for (size_t i = 0; i < gang->member_count; i++) {
        struct member *member = &gang->members[i];
        for (size_t tried = 0; tried < count && !member->node && !restore->offered[i]; tried++) {
            struct assignment *spare = &restore->spare.assignments[next++ % count];
            if (spare->node &&
                (same_rank ? spare->rank == member->rank : may_inherit(gang, member, spare)))
                offer(restore, member, spare);
        }
    }
}

static size_t missing_members(const struct gang *gang)
{
    return gang->size > gang->member_count ? gang->size - gang->member_count : 0;
}

static void hold_spares(struct restore *restore, size_t wanted)
{
    struct reservation_list *holds = &restore->entry->holds;
    for (size_t i = 0; i < restore->spare.assignment_count && holds->count < wanted; i++) {
        const struct assignment *spare = &restore->spare.assignments[i];
        struct reservation *hold =
            reserve(restore->cycle->reservations,
                    (struct reservation){.kind = RESERVED_BY_HOLD,
                                         .owner = restore->gang->key,
                                         .node = cache_node(restore->cycle->cache, spare->node),
                                         .amount = spare->demand,
                                         .priority = restore->gang->priority,
                                         .end = restore->end,
                                         .rank = spare->rank,
                                         .vacated = spare->vacated});
        if (hold)
            *LIST_PUSH(restore->cycle->arena, holds) = hold;
    }
}

void plan_restore(struct cycle *cycle, struct gang_cycle *entry)
{
    static const struct plan none;
    struct gang *gang = entry->gang;
    const struct plan *plan = ledger_plan(cycle->ledger, gang->key);
    if (!plan && !(entry->bound && entry->departures.assignment_count))
        return;
    plan = plan ? plan : &none;
    reservations_lift_all(cycle->reservations, gang->key, false);
    struct restore restore = {.cycle = cycle,
                              .entry = entry,
                              .gang = gang,
                              .end = gang_end(cycle->cache, gang, cycle->timers.now.wall),
                              .offered = ARENA_NEW(cycle->arena, bool, gang->member_count)};
    bool intact = keep_assignments(&restore, plan);
    bool released = restore.spare.assignment_count < plan->assignment_count;
    for (size_t i = 0; entry->bound && i < entry->departures.assignment_count; i++)
        if (!plan_assignment(plan, entry->departures.assignments[i].pod))
            add_spare(&restore, entry->departures.assignments[i]);
    if (entry->life.repair == REPAIR_GIVEN_UP)
        restore.spare.assignment_count = 0;
    if (!gang->foreign_gate) {
        hand_over(&restore, true);
        hand_over(&restore, false);
    }
    if (cycle->previews)
        return;

    size_t unassigned = gang->member_count - members_with_nodes(gang);
    if (!entry->bound && unassigned && stages_order(cycle->ledger, cycle->cache, gang))
        EACH (member, gang)
            unassigned -= member->placeholder && !member->node;
    entry->entering.has_holds = restore.undecided > 0;
    if (entry->bound)
        hold_spares(&restore,
                    missing_members(gang) + (gang->foreign_gate ? unassigned : restore.undecided));
    else if (!intact || !released || (unassigned && !gang_has_minimum(gang)) ||
             gang->not_ready_reason)
        plan_withdraw(cycle, entry); /* while nothing runs, a new plan is better than a patch */
    if (!waves_can_finish(cycle, gang))
        plan_withdraw(cycle, entry);
}

void plan_withdraw(struct cycle *cycle, struct gang_cycle *entry)
{
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        struct member *member = &entry->gang->members[i];
        if (!member->bound)
            member_unreserve(cycle->reservations, member);
        if (!entry->bound)
            member->former_node = NULL;
    }
    for (size_t i = 0; i < entry->holds.count; i++)
        reservation_lift(cycle->reservations, entry->holds.items[i], true);
    entry->holds.count = 0;
    entry->returning = NULL;
}

/* A higher priority may have taken holds in this step, and members may have found other nodes. */
static void review_holds(struct cycle *cycle, struct gang_cycle *entry)
{
    struct gang *gang = entry->gang;
    for (size_t i = 0; i < gang->member_count; i++) {
        struct reservation *reserved = gang->members[i].reserved;
        if (reserved && gang->members[i].issued)
            reserved->kind = RESERVED_BY_PLAN;
        if (!reserved || !reserved->lifted)
            continue;
        member_unreserve(cycle->reservations, &gang->members[i]);
        if (!entry->bound)
            plan_withdraw(cycle, entry);
    }
    size_t wanted = missing_members(gang) + gang->member_count - members_with_nodes(gang);
    size_t kept = 0;
    for (size_t i = 0; i < entry->holds.count; i++) {
        struct reservation *hold = entry->holds.items[i];
        if (hold->lifted || kept == wanted)
            reservation_lift(cycle->reservations, hold, true);
        else
            entry->holds.items[kept++] = hold;
    }
    entry->holds.count = kept;
}

struct plan plan_to_store(struct cycle *cycle, struct gang_cycle *entry)
{
    review_holds(cycle, entry);
    const struct gang *gang = entry->gang;
    struct plan plan = {.gang = gang->key, .priority = gang->priority};
    bool needed = entry->holds.count > 0;
    EACH (member, gang) {
        /* Bound members keep their assignments to the end, which spares a commit for each. */
        if (!member->node || (member->bound && !member->issued))
            continue;
        *ARENA_PUSH(cycle->arena, plan.assignments, plan.assignment_count) =
            member_assignment(member);
        needed = needed || !member->bound ||
                 (!cycle->outbox.silent && !labels_get(&member->pod->annotations, KEY_PLAN) &&
                  waits_until(&cycle->timers, entry->life.progress_at + ANNOTATE_BOUND_FOR));
    }
    for (size_t i = 0; i < entry->holds.count; i++) {
        const struct reservation *hold = entry->holds.items[i];
        *ARENA_PUSH(cycle->arena, plan.assignments, plan.assignment_count) =
            (struct assignment){.node = hold->node->name,
                                .rank = hold->rank,
                                .demand = hold->amount,
                                .vacated = hold->vacated};
    }
    if (!needed)
        return (struct plan){0};
    plan_sort(&plan);
    return plan_copy(cycle->arena, &plan);
}
