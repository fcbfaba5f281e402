#include "tests/sim/invariants/gang_fit.h"

#include "cluster/fields/well_known.h"
#include "planner/durations.h"
#include "policy/teams.h"
#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/invariants/reservations.h"

#include <sys/param.h>

enum {
    LARGEST_TRIAL = 16
};

struct trial {
    struct world *world;
    const struct workload_spec *spec;
    struct occupancy *occupancy;
    struct records nodes;
    struct trial_member {
        const struct sim_pod *pod;
        int rank;
        const struct record *node;
    } members[LARGEST_TRIAL]; /* those that run come first */
    int count;
    int widest; /* as span_of gives it */
};

/* Of the claim's own priority, the teams that it names count as lower. */
static bool is_below(const struct world *world, const struct sim_pod *pod,
                     const struct gang_claim *claim)
{
    if (pod_of(pod)->priority != claim->priority)
        return pod_of(pod)->priority < claim->priority;
    struct arena arena = {0};
    bool is_named = strings_contain(
        &claim->teams, team_id(&arena, team_of(world->policy, pod_of(pod)->object.namespace)));
    arena_free(&arena);
    return is_named;
}

static bool is_kept_from(const struct world *world, const struct ledger *ledger,
                         const struct record *node, const struct sim_pod *pod)
{
    int32_t priority = pod_of(pod)->priority;
    const struct gang_claim *claim = claim_against(ledger, node->name, pod);
    for (size_t i = 0; i < ledger->plan_count; i++) {
        const struct plan *plan = &ledger->plans[i];
        for (size_t at = 0; at < plan->assignment_count && !key_owns(plan->gang, pod); at++)
            if (text_equal(plan->assignments[at].node, node->name) &&
                (plan->assignments[at].pod || plan->priority >= priority))
                return true;
    }
    for (size_t i = 0; i < ledger->claim_count; i++)
        if (ledger->claims[i].anywhere && is_below(world, pod, &ledger->claims[i]))
            return true;
    for (size_t i = 0; i < ledger->stop_count; i++)
        for (size_t at = 0; at < ledger->stops[i].room.assignment_count; at++)
            if (text_equal(ledger->stops[i].room.assignments[at].node, node->name) &&
                ledger->stops[i].room.priority >= priority && !is_moved_by(&ledger->stops[i], pod))
                return true;
    return claim && claim->priority >= priority;
}

/* test_node_faults.c shows that each of these marks is right, and ends. */
static bool is_avoided(const struct world *world, const char *name)
{
    const struct server *leader = world->lease.holder;
    const struct node_info *node = leader->running ? cache_node(leader->replica.cache, name) : NULL;
    return node &&
           (node->blinks || *node->lost_gpus || node->marks.rejects || node_is_closed(node));
}

static bool is_in_a_minutes_reach(const struct world *world, const struct sim_pod *pod,
                                  int64_t start)
{
    int64_t run_time = pod->workload->spec.run_time;
    return start > world_wall(world) &&
           start <= world_wall(world) + MINUTE + (run_time ? run_time : 24 * HOUR);
}

static bool may_close_meanwhile(const struct world *world, const struct fit_question *question,
                                const struct record *node)
{
    EACH (reservation, world->policy->reservations)
        for (size_t i = 0; i < COUNT(question->ledgers) && question->ledgers[i]; i++) {
            const struct reserved_nodes *reserved =
                ledger_reserved_nodes(question->ledgers[i], reservation->name);
            if (reserved && strings_contain(&reserved->nodes, node->name) &&
                !strings_contain(&reservation->namespaces,
                                 pod_of(question->pod)->object.namespace) &&
                is_in_a_minutes_reach(world, question->pod, reservation->start))
                return true;
        }
    return is_in_a_minutes_reach(world, question->pod, node_of(node)->maintenance.start);
}

static bool needs_a_rack(const struct workload_spec *spec)
{
    return spec->native_rack || spec->base_gang || spec->segment_size ||
           text_equal(spec->required_level, "rack");
}

static bool is_open(const struct world *world, const struct fit_question *question,
                    const struct record *node)
{
    for (size_t i = 0; i < COUNT(question->ledgers); i++)
        if (question->ledgers[i] &&
            (is_kept_from(world, question->ledgers[i], node, question->pod) ||
             reservation_forbids(world, question->ledgers[i], node->name, question->pod, false)))
            return false;
    return !node_label(node, KEY_HEALTH) &&
           (node_label(node, "rack") || !needs_a_rack(&question->pod->workload->spec)) &&
           !is_avoided(world, node->name) &&
           !maintenance_forbids(world, node_of(node), question->pod) &&
           !(question->after_stops && may_close_meanwhile(world, question, node));
}

static bool share(const struct record *a, const struct record *b, const char *level)
{
    return a == b ||
           (text_equal(node_label(a, "block"), node_label(b, "block")) && node_label(a, level) &&
            text_equal(node_label(a, level), node_label(b, level)));
}

static bool keeps_together(const struct trial *trial, int at, const struct record *node)
{
    const char *level =
        trial->spec->base_gang || trial->spec->native_rack ? "rack" : trial->spec->required_level;
    int segment = trial->spec->segment_size;
    for (const struct trial_member *other = trial->members; other < trial->members + at; other++)
        if ((level && !share(node, other->node, level)) ||
            !text_equal(node_label(node, KEY_GPU_PRODUCT),
                        node_label(other->node, KEY_GPU_PRODUCT)) ||
            (segment && other->rank / segment == trial->members[at].rank / segment &&
             !share(node, other->node, "rack")))
            return false;
    return true;
}

/* Of the first members: blocks, then racks, then nodes, as one number. */
static int span_of(const struct trial *trial, int count)
{
    const struct trial_member *members = trial->members;
    int span = 0;
    for (int i = 0; i < count; i++) {
        bool block = true, rack = true, node = true;
        for (int before = 0; before < i; before++) {
            block &= !share(members[i].node, members[before].node, "block");
            rack &= !share(members[i].node, members[before].node, "rack");
            node &= members[i].node != members[before].node;
        }
        span += block << 16 | rack << 8 | node;
    }
    return span;
}

static bool place_from(struct trial *trial, int at)
{
    if (trial->widest < INT32_MAX && span_of(trial, at) > trial->widest)
        return false;
    if (at == trial->count)
        return true;
    struct trial_member *member = &trial->members[at];
    if (member->node)
        return !member->node->gone && keeps_together(trial, at, member->node) &&
               place_from(trial, at + 1);
    bool placed = false;
    for (size_t i = 0; i < trial->nodes.count && !placed; i++) {
        member->node = trial->nodes.items[i];
        if (!keeps_together(trial, at, member->node) ||
            misfit(trial->world, trial->occupancy, member->pod, member->node))
            continue;
        occupancy_add(trial->occupancy, member->pod, member->node);
        placed = place_from(trial, at + 1);
        trial->occupancy->count--;
    }
    member->node = NULL;
    return placed;
}

/* Gives whether the gang has all the pods that it needs, and some of those wait. */
static bool list_members(struct trial *trial, const struct sim_pod *waiting)
{
    const struct sim_workload *workload = waiting->workload;
    const struct workload_spec *spec = &workload->spec;
    int first = trial->count;
    /* A master without GPUs is the scheduler's to place, and the members wait for that. */
    int lowest = spec->master_gpus == NO_GPUS;
    const struct sim_pod *master = workload->slots->pod;
    bool surely_follows = spec->kind == MPI_JOB && !pod_is_active(master) && !spec->avoids &&
                          !spec->host_port && !spec->spreads && !spec->cpus;
    if (lowest && !surely_follows && !(pod_is_active(master) && master->node))
        return false;
    int left = spec->completions - lowest;
    for (int rank = lowest; rank < workload->slot_count; rank++) {
        const struct sim_pod *pod = workload->slots[rank].pod;
        /* Of a bare pod that has gone, nothing says that it succeeded. */
        left -= workload->slots[rank].succeeded && (workload->record || !pod->record.gone);
        if (pod_is_active(pod) && pod->node)
            trial->members[trial->count++] = (struct trial_member){pod, rank, pod->node};
    }
    int running = trial->count;
    int needed = first + MIN(left, spec->min_size ? spec->min_size : spec->size - lowest);
    for (int rank = 0; rank < workload->slot_count && trial->count < needed; rank++) {
        const struct sim_pod *pod = workload->slots[rank].pod;
        if (pod_waits(pod))
            trial->members[trial->count++] = (struct trial_member){pod, rank, NULL};
        else if (workload_is_ordered(workload) && !pod_is_active(pod))
            trial->members[trial->count++] = (struct trial_member){waiting, rank, NULL};
    }
    return trial->count == needed && running < needed;
}

/* Gives false while it may wait for the pods of its replica's other gang. */
static bool list_replica(struct trial *trial, const struct sim_workload *own)
{
    const struct sim_workload *other = other_of_replica(trial->world, own);
    for (int rank = 0; other && rank < other->slot_count; rank++) {
        const struct sim_pod *pod = other->slots[rank].pod;
        if (pod_is_active(pod) && pod->node)
            trial->members[trial->count++] = (struct trial_member){pod, rank, pod->node};
        else if (!pod_is_active(pod) && !other->ended &&
                 world_wall(trial->world) < other->submitted_at + PEERS_COME_WITHIN)
            return false;
    }
    return true;
}

/* A slice's role starts only with each other role of which nothing runs. */
static bool list_peers(struct trial *trial, const struct sim_workload *own)
{
    for (size_t i = 0; own->spec.in_slice && i < trial->world->workload_count; i++) {
        const struct sim_workload *peer = trial->world->workloads[i];
        const struct sim_pod *waiting = first_waiting(peer);
        if (peer != own && peer->spec.in_slice && waiting && !list_members(trial, waiting))
            return false;
    }
    return true;
}

/* The least span that it has on an empty cluster. */
static int ideal_span(struct trial empty)
{
    empty.occupancy = &(struct occupancy){.arena = empty.occupancy->arena};
    EACH_NODE (node, empty.world)
        *ARENA_PUSH(empty.occupancy->arena, empty.nodes.items, empty.nodes.count) = node;
    for (int blocks = 1; blocks <= empty.count; blocks++)
        for (int racks = blocks; racks <= empty.count; racks++)
            for (int nodes = racks; nodes <= empty.count; nodes++) {
                empty.widest = blocks << 16 | racks << 8 | nodes;
                if (place_from(&empty, 0))
                    return empty.widest;
            }
    return INT32_MAX;
}

/* None of it runs, and its patience has not run out. Creation times are whole seconds. */
static bool is_patient(const struct trial *trial)
{
    int64_t patience = trial->world->policy->placement.patience;
    int64_t newest = 0;
    for (int i = 0; i < trial->count; i++)
        newest = MAX(newest, trial->members[i].pod->record.object->created);
    return patience && !trial->members[0].node &&
           world_wall(trial->world) < newest + SECOND + patience;
}

bool gang_surely_fits(struct world *world, const struct fit_question *question)
{
    const struct sim_pod *pod = question->pod;
    const struct sim_workload *workload = pod->workload;
    struct trial trial = {world, &workload->spec, question->occupancy, .widest = INT32_MAX};
    assert_in_range(workload->slot_count, 1, LARGEST_TRIAL);
    if (workload->spec.unknown_rule)
        return false;
    if (workload->spec.lone)
        trial.members[trial.count++] = (struct trial_member){.pod = pod};
    else if (workload->ended || workload_is_suspended(workload) ||
             !list_replica(&trial, workload) || !list_members(&trial, pod) ||
             !list_peers(&trial, workload))
        return false;
    if (question->as_it_wants && is_patient(&trial))
        trial.widest = ideal_span(trial);
    EACH_NODE (node, world)
        if (is_open(world, question, node))
            *ARENA_PUSH(question->occupancy->arena, trial.nodes.items, trial.nodes.count) = node;
    return place_from(&trial, 0);
}
