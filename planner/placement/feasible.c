#include "planner/placement/feasible.h"

#include "planner/faults/relapse.h"
#include "score/nvlink_groups.h"

#include <stdlib.h>
#include <sys/param.h>

/* Penalties, which decide only among equal spans. */
enum {
    FEWER_RAILS = 1,
    NVLINK_UNKNOWN = 2,
    JUST_REPAIRED = 4,
    NVLINK_SPLIT = 8,
    OUTSIDE_ITS_RESERVATION = 15,
    MISSED_PREFERENCE = 16,
    PREFERENCE_STEPS = 15,
    SOFT_TAINT = 248, /* above all preferences, as the scheduler weighs it */
    DEGRADED = 256,
    WINDOW_TO_COME = 256,
};

/* A node label that the group shares one value of, or that keeps it from other members. */
struct label_rule {
    const int *values; /* by position */
    int value;         /* together: that of the members placed so far, or 0 */
    bool *used;        /* apart: the values that are spoken for */
    bool within;       /* apart: from each other too */
};

enum {
    ANY_MODEL = -1,
    NO_MODEL = -2
};

/* What the group's members ask between them, given the members placed so far. */
struct node_constraints {
    struct placement_attempt *attempt;
    struct pod_signature **signatures;
    size_t signature_count;
    int members;
    int gpus;
    bool pinned; /* Kueue has chosen their nodes, so neither models nor claims have a say */
    int model;
    int joined_to; /* with a boundary, the position of a member with GPUs; else -1 */
    bool has_preferences;
    bool has_open_window;
    bool one_per_node;
    bool *shunned; /* by position; may be NULL */
    const bool *other_cliques;
    struct label_rule *together, *apart;
    size_t together_count, apart_count;
    struct arena arena;
};

static void add_member(struct node_constraints *constraints, int member)
{
    struct pod_signature *signature = constraints->attempt->signatures[member];
    for (size_t i = constraints->signature_count; i-- > 0;)
        if (constraints->signatures[i] == signature)
            return;
    *ARENA_PUSH(&constraints->arena, constraints->signatures, constraints->signature_count) =
        signature;
    constraints->has_preferences |= signature->pod->constraints->preference_count > 0;
    constraints->gpus = MAX(constraints->gpus, signature->gpus);
}

static void shun(struct node_constraints *constraints, const struct topology_leaf *leaf)
{
    if (leaf && !constraints->shunned)
        constraints->shunned = ARENA_NEW(&constraints->arena, bool,
                                         (size_t)constraints->attempt->topology->leaf_count);
    if (leaf)
        constraints->shunned[leaf->node->position] = true;
}

/* The model of the group's own roles, else that of any other unless each may have its own. */
static int model_to_follow(const struct placement_attempt *attempt, const struct group *group)
{
    const struct member *members = attempt->gang->members;
    uint64_t roles = 0;
    for (int i = 0; i < group->count; i++)
        roles |= (uint64_t)1 << members[group->items[i]].role;
    int own = ANY_MODEL;
    int other = ANY_MODEL;
    for (int i = 0; roles && i < attempt->placed; i++) {
        int member = attempt->order[i];
        uint64_t role = (uint64_t)1 << members[member].role;
        int model = attempt->topology->leaves[attempt->positions[member]].model;
        if (!attempt->signatures[member]->gpus)
            continue;
        if (roles & role)
            own = own == ANY_MODEL || own == model ? model : NO_MODEL;
        roles &= ~role;
        other = other == ANY_MODEL ? model : other;
    }
    return own != ANY_MODEL || attempt->model_by_role ? own : other;
}

/* Roles of different models are still on one side of the boundary. */
static int member_to_join(const struct placement_attempt *attempt)
{
    for (int i = 0; topology_boundary(attempt->topology) && i < attempt->placed; i++)
        if (attempt->signatures[attempt->order[i]]->gpus)
            return attempt->positions[attempt->order[i]];
    return -1;
}

/* Where one domain of the level covers several values of its label, the label is what was asked. */
static const char *label_if_bridged(const struct topology *topology, int level)
{
    int tier = topology_tier(topology, level);
    return tier >= 0 && topology->tiers[tier].bridged ? topology->policy->levels[level].label
                                                      : NULL;
}

static void keep_required_label(struct node_constraints *constraints)
{
    const struct placement_attempt *attempt = constraints->attempt;
    const char *key = label_if_bridged(attempt->topology, attempt->gang->required_level);
    if (!key)
        return;
    const int *values = snapshot_label(attempt->snapshot, key);
    *ARENA_PUSH(&constraints->arena, constraints->together, constraints->together_count) =
        (struct label_rule){
            values, .value = attempt->placed ? values[attempt->positions[attempt->order[0]]] : 0};
}

static void keep_together(struct node_constraints *constraints, const struct group *group,
                          int confinement)
{
    const struct placement_attempt *attempt = constraints->attempt;
    const struct confinement *rule = &attempt->gang->confinements[confinement];
    const char *key = rule->label ? rule->label : label_if_bridged(attempt->topology, rule->level);
    int subgroup = key ? common_subgroup(attempt, group, confinement) : SUBGROUP_NONE;
    int home = attempt_home(attempt, confinement, subgroup);
    for (int i = 0; subgroup >= 0 && rule->values && i < attempt->topology->leaf_count; i++)
        if (!confinement_allows(rule, attempt->topology->leaves[i].node))
            shun(constraints, &attempt->topology->leaves[i]);
    if (subgroup < 0)
        return;
    const int *values = snapshot_label(attempt->snapshot, key);
    *ARENA_PUSH(&constraints->arena, constraints->together, constraints->together_count) =
        (struct label_rule){values,
                            .value = home >= 0 ? values[home] : attempt->label_values[confinement]};
}

static void keep_apart(struct node_constraints *constraints, const struct group *group,
                       const struct separation *separation)
{
    const struct placement_attempt *attempt = constraints->attempt;
    const struct gang *gang = attempt->gang;
    bool *barred = ARENA_NEW(&constraints->arena, bool, (size_t)gang->class_count);
    bool *ours = ARENA_NEW(&constraints->arena, bool, (size_t)gang->class_count);
    bool within = false;
    for (int i = 0; i < group->count; i++) {
        int class = gang->members[group->items[i]].affinity_class;
        for (int other = 0; !ours[class] && other < gang->class_count; other++)
            barred[other] |= separation->between[class * gang->class_count + other];
        ours[class] = true;
        within |= barred[class] && group->count > 1;
    }
    bool *used = NULL;
    const int *values = NULL;
    if (separation->label) {
        values = snapshot_label(attempt->snapshot, separation->label);
        used = ARENA_NEW(&constraints->arena, bool, (size_t)attempt->topology->leaf_count + 1);
        *ARENA_PUSH(&constraints->arena, constraints->apart, constraints->apart_count) =
            (struct label_rule){values, .used = used, .within = within};
    } else {
        constraints->one_per_node = within;
    }
    for (int i = 0; i < attempt->placed; i++) {
        int position = attempt->positions[attempt->order[i]];
        if (!barred[gang->members[attempt->order[i]].affinity_class])
            continue;
        if (used)
            used[values[position]] = true;
        else
            shun(constraints, &attempt->topology->leaves[position]);
    }
}

static void set_constraints(struct node_constraints *constraints, const struct group *group)
{
    const struct placement_attempt *attempt = constraints->attempt;
    const struct gang *gang = attempt->gang;
    constraints->members = group->count;
    constraints->has_open_window =
        has_open_window(attempt->snapshot->reservations, &attempt->occupant);
    constraints->pinned = true;
    for (int i = 0; i < group->count; i++) {
        add_member(constraints, group->items[i]);
        constraints->pinned &= gang->members[group->items[i]].pinned;
    }
    if (constraints->gpus && !constraints->pinned && attempt->topology->model_count > 1)
        constraints->model = model_to_follow(attempt, group);
    constraints->joined_to =
        constraints->gpus && !constraints->pinned ? member_to_join(attempt) : -1;
    keep_required_label(constraints);
    for (int i = 0; i < gang->confinement_count; i++)
        keep_together(constraints, group, i);
    for (size_t i = 0; i < gang->separation_count; i++)
        keep_apart(constraints, group, &gang->separations[i]);
    if (attempt->other_cliques && attempt_has_outgrown(attempt, group->items[0]))
        constraints->other_cliques = attempt->other_cliques;
    for (int i = 0; attempt->least_suspicion && i < attempt->topology->leaf_count; i++)
        if (attempt->suspects[i] >= attempt->least_suspicion)
            shun(constraints, &attempt->topology->leaves[i]);
    for (size_t i = 0; attempt->mode != PLACE_IDEAL && i < gang->refused.count; i++)
        shun(constraints, topology_leaf(attempt->topology, cache_node(attempt->snapshot->cache,
                                                                      gang->refused.items[i])));
    for (size_t i = 0; attempt->mode != PLACE_IDEAL && i < gang->avoided.count; i++)
        shun(constraints, topology_leaf(attempt->topology, cache_node(attempt->snapshot->cache,
                                                                      gang->avoided.items[i])));
}

static bool agrees(const struct node_constraints *constraints, int position)
{
    const struct placement_attempt *attempt = constraints->attempt;
    const struct topology_leaf *leaf = &attempt->topology->leaves[position];
    const struct reservations *table = attempt->snapshot->reservations;
    if ((constraints->model != ANY_MODEL && leaf->model != constraints->model) ||
        (constraints->other_cliques && constraints->other_cliques[position]) ||
        (constraints->shunned && constraints->shunned[position]) ||
        (constraints->joined_to >= 0 &&
         !topology_joins(attempt->topology, constraints->joined_to, position)) ||
        (attempt->mode != PLACE_IDEAL && !constraints->pinned && table->has_whole_nodes &&
         reservation_against(table, leaf->node, &attempt->occupant)))
        return false;
    for (size_t i = 0; i < constraints->together_count; i++) {
        int value = constraints->together[i].values[position];
        if (!value || (constraints->together[i].value && value != constraints->together[i].value))
            return false;
    }
    return true;
}

static bool passes_health_filter(struct placement_attempt *attempt,
                                 const struct topology_leaf *leaf, struct node_capacity capacity)
{
    if (attempt->health.no_degraded && capacity.degraded) {
        attempt->passed_degraded = true;
        return false;
    }
    return !(attempt->health.no_just_repaired && capacity.relapse_risk == MOST_RELAPSE_RISK) &&
           !(attempt->health.no_weak_uplink && capacity.weak_uplink) &&
           !(attempt->health.rails && leaf->rails != attempt->health.rails);
}

static bool minds_soft_taints(const struct node_constraints *constraints, const struct node *node)
{
    bool minds = false;
    for (size_t i = 0; !minds && i < constraints->signature_count; i++) {
        const struct constraints *own = constraints->signatures[i]->pod->constraints;
        minds = !tolerations_cover(own->tolerations, own->toleration_count, node->soft_taints,
                                   node->soft_taint_count);
    }
    return minds;
}

static void price(const struct node_constraints *constraints, struct feasible_node *feasible,
                  struct node_capacity capacity)
{
    const struct placement_attempt *attempt = constraints->attempt;
    const struct topology_leaf *leaf = &attempt->topology->leaves[feasible->position];
    int busy = MAX(0, capacity.gpus[1] - capacity.gpus[0]);
    if (attempt->mode == PLACE_CLAIM && constraints->signature_count) {
        int now = snapshot_slots(attempt->snapshot, constraints->signatures[0], feasible->position,
                                 LOAD_BOUND);
        feasible->penalty = now >= feasible->slots ? 0 : MIN(MAX(busy, 1), MOST_PENALTY);
        return;
    }
    if (attempt->mode == PLACE_EVICT) {
        const struct snapshot *now =
            attempt->snapshot->parent ? attempt->snapshot->parent : attempt->snapshot;
        busy = MAX(0, capacity.gpus[1] - now->capacities[feasible->position].gpus[0]);
        feasible->penalty = MIN(busy, MOST_PENALTY);
        return;
    }
    feasible->free_gpus = capacity.gpus[0];
    feasible->idle = busy == 0;
    if (capacity.degraded || capacity.blinks)
        feasible->penalty += DEGRADED;
    feasible->penalty += risks_a_relapse(attempt->gang, capacity.relapse_risk) ? JUST_REPAIRED : 0;
    feasible->tie = relapse_tie(attempt->gang, capacity.relapse_risk);
    int missed = 0;
    for (size_t i = 0; constraints->has_preferences && i < constraints->signature_count; i++) {
        int own = filter_missed_preferences(constraints->signatures[i]->filter, leaf->node,
                                            PREFERENCE_STEPS);
        missed = MAX(missed, own);
    }
    feasible->penalty += missed * MISSED_PREFERENCE;
    if (!leaf->nvlink_group)
        feasible->penalty += constraints->gpus > 1 ? NVLINK_UNKNOWN : 0;
    else if (nvlink_would_split(attempt->topology, leaf, attempt->snapshot->overlay,
                                constraints->gpus, MIN(feasible->slots, constraints->members)))
        feasible->penalty += NVLINK_SPLIT;
    if (leaf->rails && leaf->rails < attempt->topology->most_rails &&
        attempt->gang->member_count > 1)
        feasible->penalty += FEWER_RAILS;
    if (attempt->topology->has_soft_taints && minds_soft_taints(constraints, leaf->node->object))
        feasible->penalty = MIN(feasible->penalty + SOFT_TAINT, MOST_PENALTY);
    const struct reservations *table = attempt->snapshot->reservations;
    enum window_fit fit =
        table->has_windows ? window_fit(table, leaf->node, &attempt->occupant) : WINDOW_NONE;
    feasible->penalty += fit == WINDOW_AHEAD ? WINDOW_TO_COME : 0;
    feasible->penalty +=
        constraints->has_open_window && fit != WINDOW_ITS_OWN ? OUTSIDE_ITS_RESERVATION : 0;
    feasible->penalty = MIN(feasible->penalty, MOST_PENALTY);
}

static int slots_for_all(const struct node_constraints *constraints, int position)
{
    const struct placement_attempt *attempt = constraints->attempt;
    int slots = constraints->one_per_node ? 1 : MOST_MEMBERS;
    for (size_t i = 0; slots && i < constraints->signature_count; i++) {
        int own =
            snapshot_slots(attempt->snapshot, constraints->signatures[i], position, attempt->load);
        slots = MIN(slots, own);
    }
    return slots;
}

/* On a crowded cluster nearly all are. It stays below `end`. */
static int skip_full_nodes(const int16_t *slots, int position, int end)
{
    static const int16_t none[8];
    while (position + (int)COUNT(none) < end && !memcmp(slots + position, none, sizeof none))
        position += (int)COUNT(none);
    return position;
}

static struct feasible_nodes collect(const struct node_constraints *constraints,
                                     const struct domain *within)
{
    struct placement_attempt *attempt = constraints->attempt;
    const struct snapshot *snapshot = attempt->snapshot;
    struct feasible_nodes feasible_nodes = {snapshot->feasible_nodes, 0};
    /* Most searches are for one shape with no strings attached, and this loop is the long one. */
    bool plain =
        constraints->signature_count == 1 && !constraints->one_per_node && !snapshot->changed_nodes;
    const int16_t *known =
        plain ? constraints->signatures[0]->slots[attempt->load == LOAD_RESIDENT] : NULL;
    bool unbound = constraints->model == ANY_MODEL && constraints->joined_to < 0 &&
                   !constraints->other_cliques && !constraints->shunned &&
                   !constraints->together_count &&
                   (attempt->mode == PLACE_IDEAL || !snapshot->reservations->has_whole_nodes);
    bool packs = attempt->gang->confinement_count > 0;
    bool priced = attempt->mode != PLACE_IDEAL;
    for (int position = within->first, end = position + within->count; position < end; position++) {
        position = plain ? skip_full_nodes(known, position, end) : position;
        int slots = plain ? known[position] : slots_for_all(constraints, position);
        struct node_capacity capacity = snapshot->capacities[position];
        if (!slots || !(unbound || agrees(constraints, position)) ||
            !passes_health_filter(attempt, &snapshot->topology->leaves[position], capacity))
            continue;
        struct feasible_node *feasible = &feasible_nodes.items[feasible_nodes.count++];
        *feasible = (struct feasible_node){.position = position, .slots = slots};
        if (priced)
            price(constraints, feasible, capacity);
        /* Subgroups are packed like boxes, so best fit must see the room that is really left. */
        if (packs && (attempt->placed || attempt->mode != PLACE_START))
            feasible->free_gpus = MIN(slots * constraints->gpus, capacity.gpus[LOAD_RESIDENT]);
    }
    return feasible_nodes;
}

static int compare_pools(const struct node_constraints *constraints, int a, int b)
{
    struct snapshot *snapshot = constraints->attempt->snapshot;
    int order = constraints->gpus
                    ? snapshot->topology->leaves[a].model - snapshot->topology->leaves[b].model
                    : 0;
    for (size_t i = 0; !order && i < constraints->together_count; i++)
        order = constraints->together[i].values[a] - constraints->together[i].values[b];
    return order;
}

static int compare_feasible(const void *left, const void *right, void *constraints)
{
    int a = ((const struct feasible_node *)left)->position;
    int b = ((const struct feasible_node *)right)->position;
    int order = compare_pools(constraints, a, b);
    return order ? order : a - b;
}

/* Drops the values that other members have, and keeps one node of each that only one may have. */
static void thin_out(const struct node_constraints *constraints, struct feasible_nodes *pool)
{
    for (const struct label_rule *rule = constraints->apart;
         rule && rule < constraints->apart + constraints->apart_count; rule++) {
        int kept = 0;
        for (int i = 0; i < pool->count; i++) {
            int value = rule->values[pool->items[i].position];
            if (value && rule->used[value])
                continue;
            rule->used[value] = rule->within;
            pool->items[kept] = pool->items[i];
            pool->items[kept++].slots = value && rule->within ? 1 : pool->items[i].slots;
        }
        pool->count = kept;
        for (int i = 0; i < kept; i++)
            rule->used[rule->values[pool->items[i].position]] = false;
    }
}

void feasible_search(struct placement_attempt *attempt, const struct group *group,
                     const struct domain *within, pool_visitor *visit, void *context)
{
    struct node_constraints constraints = {.attempt = attempt, .model = ANY_MODEL};
    attempt->snapshot->nodes_searched += within->count;
    attempt_take_room(attempt);
    set_constraints(&constraints, group);
    struct feasible_nodes all = collect(&constraints, within);
    bool one_pool = !constraints.together_count && attempt->topology->model_count == 1;
    int sorted = one_pool ? all.count : 1;
    while (sorted < all.count && compare_pools(&constraints, all.items[sorted - 1].position,
                                               all.items[sorted].position) <= 0)
        sorted++;
    if (sorted < all.count)
        qsort_r(all.items, (size_t)all.count, sizeof *all.items, compare_feasible, &constraints);

    for (int first = 0, end = one_pool ? all.count : 0; first < all.count; first = end) {
        while (end < all.count &&
               !compare_pools(&constraints, all.items[first].position, all.items[end].position))
            end++;
        struct feasible_nodes pool = {all.items + first, end - first};
        thin_out(&constraints, &pool);
        visit(context, &pool);
    }
    arena_free(&constraints.arena);
}

struct room_count {
    const struct placement_attempt *attempt;
    struct segments segments;
    int most;
};

static void count_room(void *context, const struct feasible_nodes *pool)
{
    struct room_count *count = context;
    const struct topology_leaf *leaves = count->attempt->topology->leaves;
    int tier =
        count->segments.size ? topology_tier(count->attempt->topology, count->segments.level) : -1;
    int room = 0;
    int loose = 0;
    for (int i = 0; i < pool->count; i++) {
        loose += pool->items[i].slots;
        if (tier >= 0 && i + 1 < pool->count &&
            leaves[pool->items[i].position].path[tier] ==
                leaves[pool->items[i + 1].position].path[tier])
            continue;
        room += tier >= 0 ? loose - loose % count->segments.size : loose;
        loose = 0;
    }
    count->most = MAX(count->most, room);
}

int feasible_room(struct placement_attempt *attempt, const struct group *group,
                  const struct domain *within, struct segments segments)
{
    struct room_count count = {attempt, segments, 0};
    feasible_search(attempt, group, within, count_room, &count);
    return count.most;
}
