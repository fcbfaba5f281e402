/* The claim that a gang earns by its wait, by its priority, or by its team's turn. */
#include "planner/queue/lone_lines.h"
#include "planner/queue/turn.h"

enum {
    MOST_EARLY_CLAIMS = 16, /* each is a search in every step */
    MOST_LOOKS_BEHIND = 64, /* and each of these a walk down the queue */
    MOST_LOOKS_A_TEAM = 8,
    FEWEST_GANGS_TO_STARVE = 8, /* fewer soon pass, and a claim would only idle nodes */
};

static void note_kept_off(const struct queue *queue, const struct gang_claim *claim)
{
    for (size_t i = 0; i < queue->teams.count; i++)
        queue->teams.items[i]->is_kept_off |=
            strings_contain(&claim->teams, queue->teams.items[i]->id);
}

void note_claimants(struct queue *queue)
{
    for (size_t i = 0; i < queue->input->count; i++) {
        const struct decision *decision = &queue->input->decisions[i];
        if (decision->cause || queue->now < decision->gang->created + queue->policy->claim_after)
            continue;
        queue->starved_teams += !decision->team->is_starved;
        decision->team->is_starved = true;
    }
    EACH (claim, queue->input->ledger)
        note_kept_off(queue, claim);
}

static struct pod_signature *largest_member(const struct turn *turn)
{
    struct pod_signature *largest = turn->class->signatures[0];
    for (size_t i = 1; i < turn->gang->member_count; i++)
        if (turn->class->signatures[i]->gpus > largest->gpus)
            largest = turn->class->signatures[i];
    return largest;
}

/*
 * Whether fewer than maxClaims gangs have a claim on nodes which this one could use. The last of
 * several is left to another team, if one is starved.
 */
static bool has_turn_to_claim(const struct turn *turn)
{
    const struct queue *queue = turn->queue;
    const struct pod_signature *largest = largest_member(turn);
    const struct queue_team *team = turn->decision->team;
    int rivals = 0;
    int teammates = 0;
    for (size_t i = 0; i < queue->claimant_count; i++) {
        const struct decision *rival = queue->claimants[i];
        bool contends = false;
        for (size_t at = 0; !contends && at < rival->claimed_count; at++)
            contends = rival->gang->priority >= turn->gang->priority &&
                       snapshot_slots(queue->snapshot, largest, rival->claimed[at]->position,
                                      LOAD_RESIDENT);
        rivals += contends;
        teammates += contends && rival->team == team;
    }
    bool leaves_one = rivals && teammates == rivals && !turn->decision->is_kueues &&
                      queue->starved_teams > team->is_starved;
    return rivals + leaves_one < queue->policy->max_claims;
}

/* A gang that Kueue has admitted has done its waiting. */
static bool is_starved(const struct turn *turn)
{
    const struct queue *queue = turn->queue;
    const struct gang_claim *before = &turn->history->claim;
    /* No smaller pod can keep one of a single GPU waiting. */
    if (turn->gang->lone && turn->decision->gpus <= 1)
        return false;
    return has_waited(turn, queue->policy->claim_after) ||
           (queue->input->previews && before->nodes.count && !before->lower_only) ||
           turn->decision->is_kueues;
}

/* Work of the default priority may come at any time, and not every gang can evict it. */
static bool outranks_others(const struct turn *turn)
{
    const struct gang_claim *before = &turn->history->claim;
    return !turn->gang->lone &&
           (turn->gang->priority > MIN(turn->queue->lowest_priority, 0) ||
            (before->lower_only && !before->teams.count) || never_preempts(turn->gang) ||
            (!turn->queue->policy->preemption && outranks_bound_work(turn)));
}

/* Smaller gangs take room as it comes free, and lone pods whatever their places. */
static void count_if_passing(const struct decision *behind, const struct decision *waiting)
{
    const struct gang *gang = behind->gang;
    struct passing *passing = &behind->team->passing;
    if (behind->cause || behind->is_kueues || behind->team == waiting->team)
        return;
    if (gang->lone) {
        int64_t gpus = behind->gpus * (1 + (int64_t)gang->alike_behind);
        /* The first of a line has counted the rest. */
        passing->gpus = gang->alike_ahead ? MAX(passing->gpus, gpus) : passing->gpus + gpus;
        passing->has_lone_pod = true;
    } else if (behind->gpus < waiting->gpus) {
        passing->gpus += behind->gpus;
        passing->gangs++;
    }
}

static bool would_starve(const struct turn *turn, const struct queue_team *team)
{
    const struct passing *passing = &team->passing;
    if (!passing->gpus || team_load(team, 0) < turn->decision->load)
        return false;
    /* A step may leave out most of those gangs, so once is enough. */
    return strings_contain(&turn->history->claim.teams, team->id) ||
           (passing->gpus >= turn->decision->gpus &&
            (passing->has_lone_pod || passing->gangs >= FEWEST_GANGS_TO_STARVE));
}

/* The teams that hold more, and have enough small jobs behind the gang to take all that it needs.
 */
static struct strings teams_to_keep_off(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    const struct decision *decision = turn->decision;
    struct strings teams = {0};
    if (queue->teams.count < 2 || decision->is_kueues || decision->growing ||
        decision->precedes_a_claim || turn->gang->refused.count ||
        decision->team->looks_behind == MOST_LOOKS_A_TEAM ||
        queue->looks_behind == MOST_LOOKS_BEHIND)
        return teams;
    queue->looks_behind++;
    decision->team->looks_behind++;

    for (const struct decision *behind = decision + 1;
         behind < queue->input->decisions + queue->input->count &&
         behind->gang->priority == turn->gang->priority;
         behind++)
        count_if_passing(behind, decision);
    for (size_t i = 0; i < queue->teams.count; i++) {
        struct queue_team *team = queue->teams.items[i];
        if (would_starve(turn, team))
            *LIST_PUSH(queue->snapshot->arena, &teams) = team->id;
        team->passing = (struct passing){0};
    }
    SORT(teams.items, teams.count, text_compare_naturally);
    return teams;
}

/* Where several teams wait, none takes more than half. */
static bool has_turn_to_claim_early(const struct turn *turn)
{
    const struct queue *queue = turn->queue;
    return queue->early_claims < MOST_EARLY_CLAIMS &&
           (queue->teams.count < 2 || turn->decision->team->early_claims < MOST_EARLY_CLAIMS / 2);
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
    return turn->decision->is_patient || gang_is_confined(gang)
               ? 0
               : (int)(gang->member_count - members_with_nodes(gang) +
                       MIN(gang->alike_behind, MOST_OF_A_LINE - 1));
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
    if (!queue->policy->max_claims || waits_behind_alike(turn->gang))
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
    struct strings teams = teams_to_keep_off(turn);
    bool is_ahead = teams.count || outranks_others(turn);
    bool lower_only = !found.placement.nodes && is_ahead && has_turn_to_claim_early(turn);
    if (lower_only)
        found = search_claim(turn, true, CLAIM_SIGHT, rests);
    /* What it last expected of its ideal is out of date, and patience keeps it from preempting. */
    if (turn->fit->blocked)
        decision->known_ideal.expected_until = 0;
    if (!found.placement.nodes && !rests)
        return (starved || lower_only) && turn->fit->blocked
                   ? "it claims nothing, as it needs nodes whose pods have no end in sight"
                   : NULL;

    claim.nodes = (struct strings){0};
    claim.freed = false;
    claim.anywhere = 0;
    claim.teams = (struct strings){0};
    if (found.placement.nodes) {
        found.lower_only = lower_only;
        found.teams = teams;
        found.anywhere = is_ahead ? members_for_anywhere(turn) : 0;
        found.idles_gpus = found.anywhere && fits_a_free_node(turn);
        claim = claims_make(&queue->claims, turn->gang, &found);
    }
    if (!make_claim(turn, claim))
        return NULL;
    decision->lapsed = found.placement.nodes && !claim.nodes.count;
    if (!claim.nodes.count)
        return claims_lapse_reason(&queue->claims, &claim);
    note_kept_off(queue, &claim);
    queue->early_claims += lower_only;
    decision->team->early_claims += lower_only;
    if (!lower_only)
        *ARENA_PUSH(arena, queue->claimants, queue->claimant_count) = decision;
    return arena_printf(arena, "it has claimed %s%s, to take as they drain",
                        count_of(arena, (int64_t)decision->claimed_count, "node"),
                        !lower_only   ? ""
                        : teams.count ? " against teams that hold more"
                                      : " against lower priority");
}
