#include "planner/placement/diagnosis.h"

#include "planner/placement/feasible.h"
#include "planner/placement/place.h"

#include <sys/param.h>

enum {
    MOST_PARTS_EXAMINED = 16 /* the begun and the largest come first */
};

struct cause {
    const char *phrase;
    int nodes;
};

/* Why an empty node cannot hold the shape. */
static const char *unsuitable(struct arena *arena, const struct pod_signature *signature,
                              const struct node_info *node, const char **phrases)
{
    const char *phrase = filter_node(signature->filter, node, LOAD_RESIDENT);
    if (!phrase && node_slots(node, &signature->demand, LOAD_RESIDENT))
        return NULL;
    for (size_t i = 0; !phrase && i < signature->demand.count; i++) {
        const struct resource *wanted = &signature->demand.items[i];
        if (wanted->amount <= 0 ||
            node_available(node, wanted->id, LOAD_RESIDENT) >= wanted->amount)
            continue;
        if (!phrases[i])
            phrases[i] = arena_printf(arena, "has too little %s", wanted->name);
        phrase = phrases[i];
    }
    return phrase ? phrase : "lacks the devices that the pod's claims select";
}

/* The causes with their counts, or NULL if some node suits the shape. */
static const char *no_node_suits(struct snapshot *snapshot, const struct pod_signature *signature)
{
    struct arena *arena = snapshot->arena;
    const char **phrases = ARENA_NEW(arena, const char *, signature->demand.count);
    struct cause *causes = NULL;
    size_t count = 0;
    for (int position = 0; position < snapshot->topology->leaf_count; position++) {
        const char *phrase =
            unsuitable(arena, signature, snapshot->topology->leaves[position].node, phrases);
        if (!phrase)
            return NULL;
        size_t at = 0;
        while (at < count && !text_equal(causes[at].phrase, phrase))
            at++;
        if (at == count)
            ARENA_PUSH(arena, causes, count)->phrase = phrase;
        causes[at].nodes++;
    }
    struct strings parts = {ARENA_NEW(arena, const char *, count), count};
    for (size_t i = 0; i < count; i++)
        parts.items[i] = arena_printf(arena, "%s%s %s", causes[i].nodes > 1 ? "each of " : "",
                                      count_of(arena, causes[i].nodes, "node"), causes[i].phrase);
    return arena_printf(arena, "could never fit, as no node suits its pods: %s",
                        count ? strings_join(arena, &parts, "; ") : "the cluster has no nodes");
}

/* Identical members whose room is counted together. */
struct shortage {
    struct group group;
    int level;  /* that they must all be in one domain of, or -1 */
    bool begun; /* members that have a node have chosen that domain */
    struct segments segments;
    const char *role; /* if they are one role of several */
    struct diagnosis found;
};

static bool suits_when_empty(const struct pod_signature *signature, const struct domain *domain)
{
    for (int at = domain->first; at < domain->first + domain->count; at++)
        if (signature->slots[1][at])
            return true;
    return false;
}

static struct shortage measure(struct placement_attempt *attempt, struct group group)
{
    const struct topology *topology = attempt->topology;
    const struct gang *gang = attempt->gang;
    struct shortage shortage = {
        .group = group, .level = gang->required_level, .begun = attempt->placed > 0};
    confinement_set open = confinements_of(attempt);
    const struct domain *bounds = subgroups_bounds(attempt, &group, topology->domains, &open);
    bounds = bounds ? bounds : topology->domains;
    for (int i = 0; i < gang->confinement_count; i++) {
        int subgroup =
            gang->confinements[i].label ? SUBGROUP_NONE : common_subgroup(attempt, &group, i);
        if (subgroup < 0)
            continue;
        open &= ~(1U << i);
        if (gang->confinements[i].level > shortage.level) {
            shortage.level = gang->confinements[i].level;
            shortage.begun = attempt_home(attempt, i, subgroup) >= 0;
        }
    }
    if (!subgroups_as_segments(attempt, &group, open, &shortage.segments))
        shortage.segments = (struct segments){0};
    const struct member *first = &gang->members[group.items[0]];
    if (gang->role_count > 1 && first->role == gang->members[group.items[group.count - 1]].role)
        shortage.role = member_role_name(gang, first);

    struct diagnosis *found = &shortage.found;
    *found = (struct diagnosis){.closest = bounds, .needed = group.count};
    int tier = shortage.begun ? -1 : topology_tier(topology, shortage.level);
    bool closest_suits = false;
    for (int at = bounds->first; at < bounds->first + bounds->count;) {
        const struct domain *domain = domain_overlap(domain_at(topology, at, tier), bounds);
        int room = feasible_room(attempt, &group, domain, shortage.segments);
        /* Where all are full, it names one that the pods could use. */
        bool first_to_suit =
            !closest_suits && suits_when_empty(attempt->signatures[*group.items], domain);
        closest_suits |= first_to_suit;
        if (room > found->room || at == bounds->first || first_to_suit) {
            found->room = room;
            found->closest = domain;
        }
        at += domain->count;
    }
    return shortage;
}

/* What binds the members beside room, which would otherwise make the figures look wrong. */
static const char *conditions(const struct placement_attempt *attempt, const struct group *group,
                              bool *one_per_node)
{
    const struct gang *gang = attempt->gang;
    struct arena *arena = attempt->snapshot->arena;
    struct strings together = {0};
    struct strings apart = {0};
    for (int i = 0; i < gang->confinement_count; i++)
        if (gang->confinements[i].label && common_subgroup(attempt, group, i) >= 0)
            *LIST_PUSH(arena, &together) =
                arena_printf(arena, "%s%s", gang->confinements[i].label,
                             gang->confinements[i].values ? " as its pods without GPUs" : "");
    int class = gang->members[group->items[0]].affinity_class;
    EACH (separation, gang) {
        bool from_itself = separation->between[class * gang->class_count + class];
        *one_per_node |= from_itself && !separation->label;
        if (from_itself && separation->label)
            *LIST_PUSH(arena, &apart) = separation->label;
    }
    const char *text = "";
    if (together.count)
        text = arena_printf(arena, " with the same %s", strings_join(arena, &together, " and "));
    if (apart.count)
        text = arena_printf(arena, "%s%s with a different %s each", text, *text ? " and" : "",
                            strings_join(arena, &apart, " and "));
    return text;
}

/* What else keeps the gang off nodes with room in the closest domain. */
static const char *other_causes(const struct placement_attempt *attempt,
                                struct pod_signature *signature, const struct domain *domain)
{
    struct snapshot *snapshot = attempt->snapshot;
    const char *text = "";
    int claimed = 0;
    int maintained = 0;
    const struct node_reservation *reserved = NULL;
    const struct topology *topology = attempt->topology;
    int previous = -1;
    bool models_differ = false;
    bool divided = false;
    int closed = 0;
    int end = domain->first + domain->count;
    bool any_closed = cluster_closed_nodes(cache_cluster(snapshot->cache));
    for (int i = domain->first; any_closed && i < end; i++)
        closed += filter_closes(signature->filter, topology->leaves[i].node);
    for (int i = domain->first; i < end; i++) {
        if (!snapshot_slots(snapshot, signature, i, LOAD_BOUND))
            continue;
        const struct reservation *bar = reservation_against(
            snapshot->reservations, topology->leaves[i].node, &attempt->occupant);
        if (bar && bar->policy)
            reserved = bar->policy;
        else if (bar)
            ++*(bar->kind == RESERVED_BY_MAINTENANCE ? &maintained : &claimed);
        if (previous >= 0 && !topology_joins(topology, previous, i))
            divided = true;
        else if (previous >= 0)
            models_differ |= topology->leaves[previous].model != topology->leaves[i].model;
        previous = i;
    }
    if (models_differ && signature->gpus)
        text = " of one GPU model";
    if (divided && signature->gpus)
        text = arena_printf(snapshot->arena, "%s within one value of %s, which no gang spans", text,
                            topology_boundary(topology)->label);
    if (closed)
        text = arena_printf(snapshot->arena, "%s; %s that just rejected a pod will be tried again",
                            text, count_of(snapshot->arena, closed, "node"));
    if (maintained)
        text = arena_printf(snapshot->arena,
                            "%s; other free nodes have maintenance before it would end", text);
    if (reserved)
        text = arena_printf(snapshot->arena, "%s; other free nodes are in the reservation %s, %s",
                            text, reserved->name, reservation_window(snapshot->arena, reserved));
    if (claimed)
        text = arena_printf(snapshot->arena,
                            "%s; other free nodes are claimed by a gang ahead of it", text);
    if (attempt->gang->refused.count)
        text = arena_printf(snapshot->arena, "%s; the scheduler has refused it %s", text,
                            count_of(snapshot->arena, (int)attempt->gang->refused.count, "node"));
    return text;
}

static const char *describe(struct placement_attempt *attempt, const struct shortage *shortage)
{
    const struct topology *topology = attempt->topology;
    const struct diagnosis *found = &shortage->found;
    struct arena *arena = attempt->snapshot->arena;
    struct pod_signature *signature = attempt->signatures[shortage->group.items[0]];
    bool nodes = !signature->shares_nodes; /* so a count of members is one of nodes */
    const char *rules = conditions(attempt, &shortage->group, &nodes);
    int segment = shortage->segments.size;
    const char *noun =
        arena_printf(arena, "%s%s", attempt->placed ? "more " : "", nodes ? "node" : "pod");
    const char *need = count_of(arena, found->needed, noun);
    if (segment)
        need = arena_printf(arena, "%s of %s, each in one %s%s",
                            count_of(arena, found->needed / segment, "segment"),
                            count_of(arena, segment, nodes ? "node" : "pod"),
                            topology_level_name(topology, shortage->segments.level),
                            shortage->level >= 0 ? " and all" : "");
    const char *where = "; the cluster";
    if (shortage->level >= 0)
        where = arena_printf(arena, " in one %s; %s, %s,",
                             topology_level_name(topology, shortage->level),
                             shortage->begun ? "its own" : "the closest", found->closest->name);
    bool plain = nodes && !segment;
    return arena_printf(arena, "%sneeds %s%s%s%s has %s%d%s%s",
                        shortage->role ? arena_printf(arena, "its role %s ", shortage->role) : "",
                        nodes || segment ? "" : "room for ", need, rules, where,
                        plain ? "" : "room for ", found->room / MAX(segment, 1),
                        plain && shortage->level < 0 ? " free" : "",
                        other_causes(attempt, signature, found->closest));
}

/* Each sort of member has room by itself, but not beside the others. */
static const char *describe_clash(struct placement_attempt *attempt, const struct group *unassigned)
{
    const struct gang *gang = attempt->gang;
    const struct topology *topology = attempt->topology;
    struct arena *arena = attempt->snapshot->arena;
    struct segments segments;
    if (attempt->has_spread)
        return "has room, but not as its topology spread constraints ask";
    if (subgroups_as_segments(attempt, unassigned, confinements_of(attempt), &segments) &&
        segments.size)
        return arena_printf(arena, "needs each segment of %d in one %s, and one of them lacks room",
                            segments.size, topology_level_name(topology, segments.level));
    const char *cause = gang->role_count > 1      ? "each of its roles would fit alone"
                        : gang->confinement_count ? "each of its subgroups would fit alone"
                                                  : "its members differ";
    if (gang->required_level >= 0)
        return arena_printf(arena, "%s, and no %s has room for them all together", cause,
                            topology_level_name(topology, gang->required_level));
    return arena_printf(arena, "%s, and the cluster lacks room for them all together", cause);
}

/* Such as a leader and its workers, or two roles: their room can be counted as one. */
static bool need_the_same_nodes(const struct placement_attempt *attempt, const struct groups *sorts)
{
    const struct member *first = &attempt->gang->members[sorts->items[0].items[0]];
    for (size_t i = 1; i < sorts->count; i++) {
        const struct member *other = &attempt->gang->members[sorts->items[i].items[0]];
        if (!resources_equal(&first->demand, &other->demand) ||
            constraints_node_hash(first->pod->constraints) !=
                constraints_node_hash(other->pod->constraints))
            return false;
    }
    return !attempt->model_by_role;
}

static bool lacks_room(struct placement_attempt *attempt, struct group group,
                       struct diagnosis *found)
{
    struct shortage shortage = measure(attempt, group);
    bool lacks = shortage.found.room < shortage.found.needed;
    if (lacks)
        shortage.found.reason = describe(attempt, &shortage);
    if (lacks || !found->closest)
        *found = shortage.found;
    return lacks;
}

/* Looks at each sort of member in the group, and then in each of its subgroups. */
static bool find_shortage(struct placement_attempt *attempt, const struct group *group,
                          struct diagnosis *found)
{
    struct groups sorts = subgroups_split(attempt, &attempt->arena, group, 0, NULL);
    if (sorts.count > 1 && need_the_same_nodes(attempt, &sorts) &&
        lacks_room(attempt, *group, found))
        return true;
    for (size_t i = 0; i < sorts.count; i++)
        if (lacks_room(attempt, sorts.items[i], found))
            return true;
    bool splits = false;
    for (int i = 0; i < attempt->gang->confinement_count; i++)
        splits |= confinements_of(attempt) >> i & 1 &&
                  common_subgroup(attempt, group, i) == SUBGROUP_MIXED;
    struct groups parts =
        splits ? subgroups_split(attempt, &attempt->arena, group, confinements_of(attempt), NULL)
               : (struct groups){0};
    for (size_t i = 0; i < MIN(parts.count, MOST_PARTS_EXAMINED); i++)
        if (find_shortage(attempt, &parts.items[i], found))
            return true;
    return false;
}

bool has_shortage(struct placement_attempt *attempt)
{
    struct group unassigned = attempt_unassigned(attempt);
    attempt->model_by_role = attempt_may_mix_models(attempt);
    return find_shortage(attempt, &unassigned, &(struct diagnosis){0});
}

static struct diagnosis examine(struct placement_attempt *attempt, bool could_fit)
{
    struct group unassigned = attempt_unassigned(attempt);
    struct groups sorts = subgroups_split(attempt, &attempt->arena, &unassigned, 0, NULL);
    struct diagnosis found = {0};
    for (size_t i = 0; !could_fit && !found.reason && i < sorts.count; i++)
        found.reason =
            no_node_suits(attempt->snapshot, attempt->signatures[sorts.items[i].items[0]]);
    if (found.reason)
        return found;
    attempt->model_by_role = attempt_may_mix_models(attempt);
    if (!find_shortage(attempt, &unassigned, &found))
        found.reason = describe_clash(attempt, &unassigned);
    if (!could_fit && !cluster_closed_nodes(cache_cluster(attempt->snapshot->cache)))
        found.reason = arena_printf(attempt->snapshot->arena,
                                    "%s; it could never fit, even on empty nodes", found.reason);
    return found;
}

struct diagnosis diagnose(struct snapshot *snapshot, const struct place_request *request,
                          bool could_fit)
{
    int level = place_missing_level(snapshot->topology, request->gang);
    if (level >= 0) {
        const struct level *missing = &snapshot->topology->policy->levels[level];
        return (struct diagnosis){
            .reason = arena_printf(snapshot->arena,
                                   "requires the level %s, but no node carries its label, %s",
                                   missing->name, level_labels(snapshot->arena, missing))};
    }
    struct placement_attempt attempt;
    attempt_open(&attempt, snapshot, request);
    struct diagnosis found = examine(&attempt, could_fit);
    attempt_close(&attempt);
    return found;
}
