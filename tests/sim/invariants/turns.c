/* The team that holds the fewest GPUs for its share goes first, in the queue and in /filter. */
#include "cluster/fields/well_known.h"
#include "policy/teams.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/knowledge.h"

static struct team team_in(const struct judged_step *step, const char *namespace)
{
    return team_of(cache_policy(step->cache), namespace);
}

static double load_of(const struct judged_step *step, struct team team)
{
    int gpus = 0;
    EACH_KNOWN_POD (pod, step->cache)
        if (pod_is_running(pod) && known_node(step->cache, pod->node_name) &&
            text_equal(team_in(step, pod->object.namespace).name, team.name))
            gpus += sim_pod_of(step->world, pod)->gpus;
    return gpus / team.share;
}

/* No room is planned or held, which would count, and no gang keeps a place by its claim. */
static bool goes_by_bound_pods(const struct judged_step *step, const struct step *decided)
{
    bool is_plain = !step->before->plan_count && !step->world->uses_dra;
    EACH (claim, step->before)
        is_plain &= claim->lower_only || !claim->nodes.count;
    EACH (gang, decided)
        is_plain &= !gang->departures.assignment_count;
    return is_plain;
}

static bool is_first_of_its_team(const struct judged_step *step, const struct queue_result *queue,
                                 const struct decision *own)
{
    bool is_first = !own->goes_first && !own->is_kueues && !own->growing;
    const char *team = team_in(step, own->gang->namespace).name;
    for (size_t i = 0; i < queue->count; i++)
        is_first &= queue->decisions[i].position >= own->position ||
                    !text_equal(team_in(step, queue->decisions[i].gang->namespace).name, team);
    return is_first;
}

void check_turns(const struct judged_step *step, const struct step *decided)
{
    const struct queue_result *queue = &decided->queue;
    if (queue->count < 2 || !goes_by_bound_pods(step, decided))
        return;
    for (size_t i = 0; i < queue->count; i++) {
        const struct decision *first = &queue->decisions[i];
        if (!is_first_of_its_team(step, queue, first))
            continue;
        double load = load_of(step, team_in(step, first->gang->namespace));
        for (const struct decision *ahead = queue->decisions;
             ahead < queue->decisions + queue->count; ahead++)
            if (ahead->position < first->position && !ahead->goes_first && !ahead->is_kueues &&
                ahead->gang->priority == first->gang->priority &&
                load_of(step, team_in(step, ahead->gang->namespace)) > load)
                violated(step->world, TEAMS_TAKE_TURNS, "%s is ahead of %s, whose team holds less",
                         ahead->gang->name, first->gang->name);
    }
}

void check_turn_of_lone_pod(struct world *world, const struct extender_args *args, const char *node)
{
    const struct sim_pod *pod = sim_pod_of(world, args->pod);
    const struct ledger *ledger = extender_ledger(args);
    if (!ledger || pod->workload->spec.is_kueues || !known_node(args->cache, node) ||
        labels_get(&args->pod->annotations, KEY_PLAN))
        return;
    for (size_t i = 0; args->stored && i < args->stored->ledger.plan_count; i++)
        if (key_owns(args->stored->ledger.plans[i].gang, pod))
            return;
    const char *team =
        team_id(args->arena, team_of(cache_policy(args->cache), args->pod->object.namespace));
    EACH (claim, ledger)
        if (claim->priority == args->pod->priority && strings_contain(&claim->teams, team) &&
            strings_contain(&claim->nodes, node) && !ends_by(world, pod, claim->start))
            violated(world, TEAMS_TAKE_TURNS, "/filter passes %s for %s, out of its team's turn",
                     node, pod->record.name);
}
