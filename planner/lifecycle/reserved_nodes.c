#include "planner/lifecycle/reserved_nodes.h"

#include "planner/cache/gpu_use.h"
#include "planner/cache/running.h"
#include "planner/ledger/codec.h"
#include "planner/ledger/quota.h"
#include "planner/lifecycle/cycle.h"
#include "policy/trust.h"

/* A reservation takes all the nodes of one grade before any of the next. */
enum grade {
    GRADE_KEPT, /* its window has begun, and the node is its own and sound */
    GRADE_CLEAR,
    GRADE_DEGRADED,
    GRADE_FREED, /* work has been stopped there for a gang */
    GRADE_HELD,  /* by work that will not have left */
    GRADE_DOWN,
    GRADE_TAKEN, /* by a reservation whose window overlaps; this and the next are never chosen */
    GRADE_UNSELECTED,
    GRADES
};

/* Penalties, which decide only among equal spans. */
enum {
    NOT_IN_USE = 1, /* by its own work since the start: so the commands find the leader's choice */
    ENDS_IN_TIME = 1,
    OWN_WORK_STAYS = 2,
    MUST_MOVE = 8, /* and one for each GPU of that work, up to the next */
    LARGEST_MOVE = 128,
    CLAIMED = 144, /* or it would follow a starved gang to whichever nodes have drained */
    BESIDE_ANOTHER_WINDOW = 160, /* which would close the node to the earlier one's long work */
    MAY_STAY = 256,
};

enum {
    NAMES_IN_A_PROBLEM = 3,
    MORE_THAN_ANY_TAINTS = 1000,
};

/* A gang or a lone pod with GPUs, bound or planned. */
struct work {
    const struct running_job *job;
    const struct pod *pod; /* one of them */
    int gpus;
    bool can_be_requeued;
};

struct candidate {
    enum grade grade;
    int penalty;
    size_t barriers; /* taints and the like, which the team's pods may or may not pass */
    bool is_kept;
    bool is_in_use;
    bool is_freed;
    const struct work *holder;
};

/* A reservation on its way to its nodes. */
struct bid {
    const struct node_reservation *reservation;
    const struct reserved_nodes *stored; /* or NULL */
    struct node_infos nodes; /* before its turn, those that it keeps as its window has begun */
    bool has_begun;
};

struct chooser {
    struct arena *arena;
    struct planner_cache *cache;
    const struct topology *topology;
    int64_t now;
    struct work *works;
    size_t work_count;
    struct bid *bids;
    size_t bid_count;
    struct candidate *usual;      /* by position: whatever the reservation */
    struct candidate *candidates; /* by position: for the one whose turn it is */
    struct feasible_node *feasible;
    int *held; /* by domain */
    size_t most_barriers;
    const char *rival; /* a reservation that has taken some of its candidates */
};

struct choice {
    struct node_infos nodes;
    int by_grade[GRADES];
    struct span span;
    int64_t penalty;
};

static void find_work(struct chooser *chooser, const struct reservations *table)
{
    struct planner_cache *cache = chooser->cache;
    struct running_jobs jobs = {0};
    running_add_bound(&jobs, cache, chooser->arena, table);
    running_add_reserved(&jobs, cache, chooser->arena, table, 0);
    for (size_t i = 0; i < jobs.count; i++) {
        const struct running_job *job = jobs.items[i];
        struct work work = {job, .pod = job->pods->pod};
        if (!work.pod)
            work.pod = cache_pods(cache, job->key)->count
                           ? cache_pods(cache, job->key)->items->pod
                           : lone_pod_by_key(cache, chooser->arena, job->key);
        EACH (pod, job)
            work.gpus += pod->gpus;
        if (!work.pod || !(work.gpus || pod_may_use_a_gpu(cache, chooser->arena, work.pod)))
            continue;
        work.can_be_requeued = pod_can_be_requeued(cache, work.pod);
        *ARENA_PUSH(chooser->arena, chooser->works, chooser->work_count) = work;
    }
}

static enum grade grade_of(const struct planner_cache *cache, const struct node_info *node)
{
    struct node_health health = node_health(node);
    if (cache_free_gpus(cache, node, LOAD_RESIDENT) <= 0)
        return GRADE_UNSELECTED;
    if (health.health == HEALTH_FAILED || node->object->cordoned ||
        node_unready_cause(node->object))
        return GRADE_DOWN;
    return health.health == HEALTH_OK || health.may_pass ? GRADE_CLEAR : GRADE_DEGRADED;
}

/* An unknown end is taken to come in time, until the window is near. */
static bool will_stay(const struct chooser *chooser, const struct work *work, int64_t start)
{
    int64_t end = running_end(work->job, chooser->now);
    return !work->can_be_requeued &&
           (end == END_UNKNOWN ? chooser->now + MAINTENANCE_IS_NEAR > start : end > start);
}

static void weigh_work(const struct chooser *chooser, const struct node_reservation *reservation,
                       const struct work *work)
{
    const struct running_job *job = work->job;
    int64_t start = MAX(reservation->start, chooser->now);
    bool is_own = reservation_is_for(reservation, work->pod->object.namespace);
    bool uses_it =
        is_own && chooser->now >= reservation->start && job->start + SECOND > reservation->start;
    bool leaves = job->leaving || running_end(job, chooser->now) <= start;
    int penalty = uses_it                 ? 0
                  : leaves                ? ENDS_IN_TIME
                  : is_own                ? OWN_WORK_STAYS
                  : work->can_be_requeued ? MUST_MOVE + MIN(work->gpus, LARGEST_MOVE)
                                          : MAY_STAY;
    bool stays = !is_own && !leaves && will_stay(chooser, work, start);
    /* As when a disruption budget protects it. */
    bool is_late = !is_own && !leaves && !work->pod->object.deleting &&
                   chooser->now >= reservation->start + RESERVED_NODES_CLEAR_WITHIN;
    EACH (pod, job) {
        struct candidate *candidate = &chooser->candidates[pod->position];
        if (work->gpus && !pod->gpus)
            continue;
        candidate->penalty = MIN(candidate->penalty + penalty, MOST_PENALTY);
        candidate->is_in_use |= uses_it;
        if (stays || (is_late && candidate->is_kept))
            candidate->holder = work;
    }
}

static void mark_others(struct chooser *chooser, const struct node_reservation *own,
                        const struct bid *bid)
{
    const struct node_reservation *other = bid->reservation;
    int64_t gap = MAX(own->start, other->start) - MIN(own->end, other->end);
    for (size_t i = 0; other != own && gap < MAINTENANCE_IS_NEAR && i < bid->nodes.count; i++) {
        struct candidate *candidate = &chooser->candidates[bid->nodes.items[i]->position];
        if (gap >= 0) {
            candidate->penalty += BESIDE_ANOTHER_WINDOW;
        } else if (candidate->grade != GRADE_UNSELECTED) {
            candidate->grade = GRADE_TAKEN;
            chooser->rival = other->name;
        }
    }
}

static bool is_of_its_team(const struct trust_domain *domain,
                           const struct node_reservation *reservation)
{
    /* Both lists may have patterns. */
    bool is = false;
    for (size_t i = 0; i < domain->namespaces.count; i++)
        is |= reservation_is_for(reservation, domain->namespaces.items[i]);
    for (size_t i = 0; i < reservation->namespaces.count; i++)
        is |= strings_match(&domain->namespaces, reservation->namespaces.items[i]);
    return is;
}

/* The team cannot use another trust domain's nodes, and a pod of its own domain uses no others. */
static void weigh_trust(const struct chooser *chooser, const struct node_reservation *reservation)
{
    const struct topology *topology = chooser->topology;
    const struct trust_policy *trust = topology->policy->trust;
    for (size_t at = 0; at < trust->count; at++) {
        const struct trust_domain *domain = &trust->domains[at];
        bool is_own = is_of_its_team(domain, reservation);
        for (int i = 0; domain->node_selector.count && i < topology->leaf_count; i++) {
            bool is_inside =
                trust_allows_node(trust, domain, &topology->leaves[i].node->object->labels);
            chooser->candidates[i].barriers += is_own && !is_inside ? MORE_THAN_ANY_TAINTS : 0;
            if (is_inside && !is_own)
                chooser->candidates[i].grade = GRADE_UNSELECTED;
        }
    }
}

/* Gives how many GPU nodes it selects. */
static int grade_nodes(struct chooser *chooser, const struct bid *own)
{
    const struct topology *topology = chooser->topology;
    const struct node_reservation *reservation = own->reservation;
    struct candidate *candidates = chooser->candidates;
    memcpy(candidates, chooser->usual, (size_t)topology->leaf_count * sizeof *candidates);
    for (size_t i = 0; i < own->nodes.count; i++)
        candidates[own->nodes.items[i]->position].is_kept = true;
    EACH (work, chooser)
        weigh_work(chooser, reservation, work);
    weigh_trust(chooser, reservation);

    int selected = 0;
    for (int i = 0; i < topology->leaf_count; i++) {
        const struct node *node = topology->leaves[i].node->object;
        struct candidate *at = &candidates[i];
        at->penalty += at->is_in_use ? 0 : NOT_IN_USE;
        if (at->grade == GRADE_UNSELECTED ||
            (reservation->selector.count &&
             !selector_matches(&reservation->selector, &node->labels)))
            at->grade = GRADE_UNSELECTED;
        else if (topology->has_maintenance &&
                 maintenance_may_meet(&node->maintenance, MAX(reservation->start, chooser->now),
                                      reservation->end))
            at->grade = GRADE_DOWN;
        else if (at->is_kept && at->grade == GRADE_CLEAR)
            at->grade = GRADE_KEPT;
        else if (at->holder)
            at->grade = MAX(at->grade, GRADE_HELD);
        else if (at->is_freed)
            at->grade = MAX(at->grade, GRADE_FREED);
        selected += at->grade != GRADE_UNSELECTED;
    }
    chooser->rival = NULL;
    EACH (bid, chooser)
        mark_others(chooser, reservation, bid);
    return selected;
}

/* Adds as many nodes of one grade as are missing, closest to those that it has. */
static void take_grade(const struct chooser *chooser, enum grade grade, int model, int missing,
                       struct choice *choice)
{
    const struct topology *topology = chooser->topology;
    struct feasible_nodes pool = {chooser->feasible, 0};
    for (int i = 0; i < topology->leaf_count; i++)
        if (chooser->candidates[i].grade == grade &&
            (grade == GRADE_KEPT || chooser->candidates[i].barriers <= chooser->most_barriers) &&
            (model < 0 || topology->leaves[i].model == model))
            pool.items[pool.count++] = (struct feasible_node){
                i, .slots = 1, .free_gpus = 1, .taken = 1,
                .penalty = MIN(chooser->candidates[i].penalty, MOST_PENALTY)};
    if (pool.count > missing) {
        memset(chooser->held, 0, (size_t)topology->domain_count * sizeof *chooser->held);
        for (size_t i = 0; i < choice->nodes.count; i++)
            for (int tier = 0; tier < topology->tier_count; tier++)
                chooser->held[topology->leaves[choice->nodes.items[i]->position].path[tier]]++;
        least_span(topology,
                   &(struct span_request){missing, .gpus_each = 1,
                                          .held = choice->nodes.count ? chooser->held : NULL},
                   &pool, &(span_cost){0});
    }
    for (int i = 0; i < pool.count; i++) {
        if (!pool.items[i].taken)
            continue;
        *LIST_PUSH(chooser->arena, &choice->nodes) = topology->leaves[pool.items[i].position].node;
        choice->by_grade[grade]++;
        choice->penalty += pool.items[i].penalty;
    }
}

/* Among the nodes of one GPU model, or of any if that is -1. */
static struct choice choose_among(const struct chooser *chooser, int model, int wanted)
{
    struct choice choice = {0};
    for (enum grade grade = 0; grade < GRADE_TAKEN && (int)choice.nodes.count < wanted; grade++)
        take_grade(chooser, grade, model, wanted - (int)choice.nodes.count, &choice);
    choice.span = topology_span(chooser->topology, choice.nodes.items, choice.nodes.count);
    return choice;
}

static bool is_better(const struct choice *a, const struct choice *b)
{
    int order = COMPARE(b->by_grade[GRADE_KEPT], a->by_grade[GRADE_KEPT]);
    order = order ? order : COMPARE(b->nodes.count, a->nodes.count);
    for (enum grade grade = GRADE_DOWN; !order && grade > GRADE_CLEAR; grade--)
        order = COMPARE(a->by_grade[grade], b->by_grade[grade]);
    order = order ? order : span_compare(&a->span, &b->span);
    return order ? order < 0 : a->penalty < b->penalty;
}

/* No gang spans GPU models or a boundary, so it mixes them only if none has enough nodes. */
static struct choice choose_a_model(const struct chooser *chooser, int wanted)
{
    struct choice best = {0};
    for (int model = 0;
         chooser->topology->model_count > 1 && model < chooser->topology->model_count; model++) {
        struct choice choice = choose_among(chooser, model, wanted);
        best = is_better(&choice, &best) ? choice : best;
    }
    /* One that opened with a mix stays so, as its work runs there. */
    struct choice mixed = choose_among(chooser, -1, wanted);
    return (int)best.nodes.count == wanted &&
                   best.by_grade[GRADE_KEPT] == mixed.by_grade[GRADE_KEPT]
               ? best
               : mixed;
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

/* Which taints the team tolerates is not known, so it gets as few as leave it enough nodes. */
static struct choice choose(struct chooser *chooser, int wanted)
{
    size_t count = 0;
    size_t *barriers = ARENA_NEW(chooser->arena, size_t, (size_t)chooser->topology->leaf_count);
    for (int i = 0; i < chooser->topology->leaf_count; i++)
        if (chooser->candidates[i].grade < GRADE_DOWN)
            barriers[count++] = chooser->candidates[i].barriers;
    SORT(barriers, count, compare_sizes);
    chooser->most_barriers = wanted && (size_t)wanted <= count ? barriers[wanted - 1] : SIZE_MAX;
    return choose_a_model(chooser, wanted);
}

static const char *some_of(struct arena *arena, const struct strings *names)
{
    struct strings first = {names->items, MIN(names->count, NAMES_IN_A_PROBLEM)};
    const char *text = strings_join(arena, &first, ", ");
    return first.count == names->count
               ? text
               : arena_printf(arena, "%s and %zu more", text, names->count - first.count);
}

static const char *problem_of(const struct chooser *chooser, const struct bid *bid, int selected,
                              int wanted)
{
    struct arena *arena = chooser->arena;
    bool selects = bid->reservation->selector.count > 0;
    struct strings problems = {0};
    struct strings unsound = {0};
    struct strings holders = {0};
    struct names *seen = NULL;
    const char *usable =
        trust_divides_nodes(chooser->topology->policy->trust) ? " that it may use" : "";
    const char *source = selects ? "its nodeSelector matches" : "the cluster has";
    if (!selected)
        return arena_printf(arena, "%s no GPU node%s", source, usable);
    if (selected < wanted)
        *LIST_PUSH(arena, &problems) =
            arena_printf(arena, "it needs %d nodes, and %s only %s%s", wanted, source,
                         count_of(arena, selected, "GPU node"), usable);
    if ((int)bid->nodes.count < MIN(selected, wanted))
        *LIST_PUSH(arena, &problems) =
            arena_printf(arena, "it overlaps the reservation %s, and gets %zu of its %s",
                         chooser->rival, bid->nodes.count, count_of(arena, wanted, "node"));
    for (size_t i = 0; i < bid->nodes.count; i++) {
        const struct node_info *node = bid->nodes.items[i];
        const struct candidate *at = &chooser->candidates[node->position];
        if (at->grade == GRADE_DOWN || chooser->usual[node->position].grade != GRADE_CLEAR)
            *LIST_PUSH(arena, &unsound) = node->name;
        if (at->holder && names_add(&seen, arena, at->holder->job->key, NULL)->count == 1)
            *LIST_PUSH(arena, &holders) =
                arena_printf(arena, "%s on %s", at->holder->pod->object.key, node->name);
    }
    SORT(holders.items, holders.count, text_compare_naturally);
    if (unsound.count)
        *LIST_PUSH(arena, &problems) =
            arena_printf(arena, "it has no sound node in place of %s", some_of(arena, &unsound));
    if (holders.count)
        *LIST_PUSH(arena, &problems) =
            arena_printf(arena, "work that cannot be requeued may stay past its start: %s",
                         some_of(arena, &holders));
    return problems.count ? strings_join(arena, &problems, "; ") : NULL;
}

static int compare_positions(const void *a, const void *b)
{
    return (*(struct node_info *const *)a)->position - (*(struct node_info *const *)b)->position;
}

/* `bytes` is what is left of the ledger's room. */
static struct reserved_nodes take_turn(struct chooser *chooser, struct bid *bid, size_t *bytes)
{
    const struct node_reservation *reservation = bid->reservation;
    int selected = grade_nodes(chooser, bid);
    int wanted = reservation->nodes ? reservation->nodes : selected;
    bid->nodes = choose(chooser, wanted).nodes;
    SORT(bid->nodes.items, bid->nodes.count, compare_positions);
    struct reserved_nodes chosen = {.name = reservation->name,
                                    .problem = problem_of(chooser, bid, selected, wanted),
                                    .has_begun = chooser->now >= reservation->start};
    for (size_t i = 0; i < bid->nodes.count; i++)
        *LIST_PUSH(chooser->arena, &chosen.nodes) = bid->nodes.items[i]->name;
    if (chosen.has_begun)
        chosen.changed_at = bid->has_begun && reserved_nodes_equal(bid->stored, &chosen)
                                ? bid->stored->changed_at
                                : chooser->now;
    size_t size = reserved_nodes_text_size(&chosen);
    if (size > *bytes) {
        bid->nodes.count = chosen.nodes.count = 0;
        chosen.problem = "the ledger has no room for the names of its nodes";
    } else {
        *bytes -= size;
    }
    return chosen;
}

static void add_bids(struct chooser *chooser, const struct ledger *ledger)
{
    EACH (reservation, cache_policy(chooser->cache)->reservations) {
        if (reservation->end <= chooser->now)
            continue;
        const struct reserved_nodes *stored = ledger_reserved_nodes(ledger, reservation->name);
        struct bid bid = {reservation, stored,
                          .has_begun =
                              stored && stored->has_begun && reservation->start <= chooser->now};
        if (bid.has_begun)
            bid.nodes = reserved_nodes_find(chooser->arena, chooser->topology, stored);
        *ARENA_PUSH(chooser->arena, chooser->bids, chooser->bid_count) = bid;
    }
}

/* Those with the least choice go first, and then the policy's order holds. */
static int turn_of(const struct bid *bid)
{
    const struct node_reservation *reservation = bid->reservation;
    return bid->has_begun ? 0 : !reservation->nodes ? 1 : reservation->selector.count ? 2 : 3;
}

static struct reserved_nodes_list copy_of(struct arena *arena, struct reserved_nodes_list list)
{
    list.items = ARENA_COPY(arena, list.items, list.count);
    for (size_t i = 0; i < list.count; i++) {
        list.items[i].name = arena_strdup(arena, list.items[i].name);
        list.items[i].nodes = strings_copy(arena, &list.items[i].nodes);
        list.items[i].problem = arena_strdup(arena, list.items[i].problem);
    }
    return list;
}

struct reserved_nodes_list reserved_nodes_choose(struct arena *arena, struct planner_cache *cache,
                                                 const struct ledger *ledger, int64_t now)
{
    struct arena scratch = {0};
    const struct topology *topology = cache_topology(cache);
    struct chooser chooser = {&scratch, cache, topology, .now = now};
    add_bids(&chooser, ledger);
    if (!chooser.bid_count)
        return (struct reserved_nodes_list){0};

    size_t count = (size_t)topology->leaf_count;
    struct ledger others = *ledger;
    others.reserved.count = 0;
    const struct reservations *table = ledger_reservations(&scratch, &others, cache, now);
    find_work(&chooser, table);
    chooser.usual = ARENA_NEW(&scratch, struct candidate, count);
    chooser.candidates = ARENA_NEW(&scratch, struct candidate, count);
    chooser.feasible = ARENA_NEW(&scratch, struct feasible_node, count);
    chooser.held = ARENA_NEW(&scratch, int, (size_t)topology->domain_count);
    for (size_t i = 0; i < count; i++) {
        const struct node_info *node = topology->leaves[i].node;
        const struct reservation *claim = claim_on(table, node);
        chooser.usual[i] =
            (struct candidate){grade_of(cache, node), .penalty = claim ? CLAIMED : 0,
                               .barriers = node->object->taint_count,
                               .is_freed = claim && claim->kind == RESERVED_BY_PREEMPTION};
    }

    struct reserved_nodes_list list = {
        ARENA_NEW(&scratch, struct reserved_nodes, chooser.bid_count), chooser.bid_count};
    size_t bytes = LEDGER_BYTES_FOR_RESERVED_NODES;
    for (int turn = 0; turn <= 3; turn++)
        for (size_t i = 0; i < list.count; i++)
            if (turn_of(&chooser.bids[i]) == turn)
                list.items[i] = take_turn(&chooser, &chooser.bids[i], &bytes);
    list = copy_of(arena, list);
    arena_free(&scratch);
    return list;
}

/* Whether a window has begun or ended since the stored choice. It wakes for the next that will. */
static bool windows_have_changed(struct cycle *cycle)
{
    struct timers *timers = &cycle->timers;
    bool changed = false;
    size_t count = 0;
    EACH (reservation, cache_policy(cycle->cache)->reservations) {
        if (!waits_until_wall(timers, reservation->end))
            continue;
        const struct reserved_nodes *stored =
            ledger_reserved_nodes(cycle->ledger, reservation->name);
        bool has_begun = !waits_until_wall(timers, reservation->start);
        changed |= !stored || stored->has_begun != has_begun;
        count++;
        /* Work overruns with no event. */
        if (!waits_until_wall(timers, reservation->start - MAINTENANCE_IS_NEAR))
            wake_in(timers, RESERVED_NODES_CLEAR_WITHIN);
    }
    return changed || count != cycle->ledger->reserved.count;
}

/* Until its window begins its nodes may change often, and only a problem is worth telling. */
static bool is_news(const struct reserved_nodes *old, const struct reserved_nodes *new)
{
    return !old || !text_equal(old->problem, new->problem) || old->has_begun != new->has_begun ||
           (new->has_begun && !reserved_nodes_equal(old, new));
}

void reserved_nodes_review(struct cycle *cycle, int64_t *review_at, bool reconsiders)
{
    const struct ledger *stored = cycle->ledger;
    struct actions *actions = cycle->outbox.actions;
    struct reserved_nodes_list *next = &actions->ledger.reserved;
    if (windows_have_changed(cycle) ||
        (stored->reserved.count && !cycle->previews &&
         (reconsiders || !waits_until(&cycle->timers, *review_at)))) {
        *next = reserved_nodes_choose(cycle->arena, cycle->cache, stored, cycle->timers.now.wall);
        *review_at = cycle->timers.now.monotonic + CHOOSE_RESERVED_NODES_EVERY;
        for (const struct reserved_nodes *at = next->items; at && at < next->items + next->count;
             at++)
            if (reconsiders || is_news(ledger_reserved_nodes(stored, at->name), at))
                *LIST_PUSH(cycle->arena, &actions->reservation_news) = *at;
    } else {
        *next = copy_of(cycle->arena, stored->reserved);
    }
    struct ledger *ledger = ARENA_COPY(cycle->arena, stored, 1);
    ledger->reserved = *next;
    cycle->ledger = ledger;
}
