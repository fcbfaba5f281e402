/* The claim that a gang earns by its wait, or by its priority. */
#include "planner/queue/turn.h"
#include "planner/victims/work.h"

enum {
    MOST_CLAIMS_BY_PRIORITY = 16 /* each is a search in every step */
};

static struct pod_signature *largest_member(const struct turn *turn)
{
    struct pod_signature *largest = turn->class->signatures[0];
    for (size_t i = 1; i < turn->gang->member_count; i++)
        if (turn->class->signatures[i]->gpus > largest->gpus)
            largest = turn->class->signatures[i];
    return largest;
}

/* Whether fewer than maxClaims gangs have a claim on nodes which this one could use. */
static bool has_turn_to_claim(const struct turn *turn)
{
    const struct queue *queue = turn->queue;
    const struct pod_signature *largest = largest_member(turn);
    int rivals = 0;
    for (size_t i = 0; i < queue->claimant_count; i++) {
        const struct decision *rival = queue->claimants[i];
        bool contends = false;
        for (size_t at = 0; !contends && at < rival->claimed_count; at++)
            contends = rival->gang->priority >= turn->gang->priority &&
                       snapshot_slots(queue->snapshot, largest, rival->claimed[at]->position,
                                      LOAD_RESIDENT);
        rivals += contends;
    }
    return rivals < queue->policy->max_claims;
}

/* A gang that Kueue has admitted has done its waiting. */
static bool is_starved(const struct turn *turn)
{
    const struct queue *queue = turn->queue;
    const struct gang_claim *before = &turn->history->claim;
    return has_waited(turn, queue->policy->claim_after) ||
           (queue->input->keeps_claims && before->nodes.count && !before->lower_only) ||
           is_kueues(queue->snapshot->cache, turn->gang->members->pod);
}

/* Work of the default priority may come at any time, and not every gang can evict it. */
static bool outranks_others(const struct turn *turn)
{
    return !turn->gang->lone && (turn->gang->priority > MIN(turn->queue->lowest_priority, 0) ||
                                 turn->history->claim.lower_only || never_preempts(turn->gang));
}

/* With `any`, also among nodes that are not known to come free soon. */
static struct claim_choice search_claim(const struct turn *turn, bool any, int64_t sight,
                                        bool rests)
{
    struct queue *queue = turn->queue;
    const struct decision *decision = turn->decision;
    struct cached_fit *fit = turn->fit;
    bool *in_vain = &fit->cannot_claim[any];
    if (*in_vain)
        return (struct claim_choice){0};

    struct place_request request = turn->request;
    request.occupant.backfills = false;
    struct claim_choice found =
        any && !rests ? claims_search(&queue->claims, &request, decision->run_time)
                      : claims_search_soon(&queue->claims, &request, decision->run_time,
                                           &decision->ideal, queue->now + sight);
    /* A gang that fits but waits for its ideal gains nothing from a claim that is wider. */
    if ((fit->placement.nodes && span_compare(&found.placement.span, &decision->ideal) > 0) ||
        (rests && found.start == queue->now))
        found.placement.nodes = NULL;
    *in_vain = !found.placement.nodes && !rests;
    fit->blocked |= found.blocked;
    return found;
}

/* A gang that is kept to a level, or is choosing its span, has no use for a stray node. */
static int members_for_anywhere(const struct turn *turn)
{
    const struct gang *gang = turn->gang;
    return !outranks_others(turn) || turn->decision->is_patient || gang_is_confined(gang)
               ? 0
               : (int)(gang->member_count - members_with_nodes(gang));
}

static bool fits_a_free_node(const struct turn *turn)
{
    const struct snapshot *snapshot = turn->queue->snapshot;
    const struct pod_signature *largest = largest_member(turn);
    for (int position = 0; position < snapshot->topology->leaf_count; position++)
        if (snapshot_slots(snapshot, largest, position, LOAD_BOUND))
            return true;
    return false;
}

const char *claim_by_waiting(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct arena *arena = queue->snapshot->arena;
    struct decision *decision = turn->decision;
    if (!queue->policy->max_claims)
        return NULL;
    struct gang_claim claim = turn->history->claim;
    bool rests = claims_rest(&queue->claims, &claim);
    bool starved = is_starved(turn);
    struct claim_choice found = {0};
    if ((starved || goes_by_run_time(turn)) && !turn->fit->cannot_claim[starved] &&
        has_turn_to_claim(turn))
        found = search_claim(turn, starved,
                             starved ? CLAIM_SIGHT : MIN(queue->policy->claim_after, CLAIM_SIGHT),
                             rests);
    bool lower_only = !found.placement.nodes && outranks_others(turn) &&
                      queue->claims_by_priority < MOST_CLAIMS_BY_PRIORITY;
    if (lower_only)
        found = search_claim(turn, true, CLAIM_SIGHT, rests);
    if (!found.placement.nodes && !rests)
        return (starved || lower_only) && turn->fit->blocked
                   ? "it claims nothing, as it needs nodes whose pods have no end in sight"
                   : NULL;

    claim.nodes = (struct strings){0};
    claim.freed = false;
    claim.anywhere = 0;
    if (found.placement.nodes) {
        found.lower_only = lower_only;
        found.anywhere = members_for_anywhere(turn);
        found.idles_gpus = found.anywhere && fits_a_free_node(turn);
        claim = claims_make(&queue->claims, turn->gang, &found);
    }
    if (!make_claim(turn, claim))
        return NULL;
    decision->lapsed = found.placement.nodes && !claim.nodes.count;
    if (!claim.nodes.count)
        return claims_lapse_reason(&queue->claims, &claim);
    if (lower_only)
        queue->claims_by_priority++;
    else
        *ARENA_PUSH(arena, queue->claimants, queue->claimant_count) = decision;
    return arena_printf(arena, "it has claimed %s%s, to take as they drain",
                        count_of(arena, (int64_t)decision->claimed_count, "node"),
                        lower_only ? " against lower priority" : "");
}
