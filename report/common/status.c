#include "report/common/status.h"

#include "cluster/fields/well_known.h"
#include "planner/ledger/codec.h"
#include "planner/ledger/lone_pods.h"
#include "planner/queue/estimate.h"
#include "report/common/gang_report.h"

#include <stdlib.h>

static bool shows_claim(struct arena *arena, const struct pod *pod, const char *key,
                        struct gang_claim *claim)
{
    const char *shown = labels_get(&pod->annotations, KEY_CLAIM);
    return shown && claim_parse(arena, shown, claim) && text_equal(claim->gang, key);
}

void cluster_status_adopt_lone_claims(struct planner_cache *cache, struct overlay *overlay,
                                      struct arena *arena)
{
    const struct cluster *cluster = cache_cluster(cache);
    STORE_EACH (entry, cluster_store(cluster), &pod_kind) {
        const struct pod *pod = (const struct pod *)store_object(entry);
        struct gang_claim claim;
        if (pod->node_name || pod->object.deleting ||
            !shows_claim(arena, pod, lone_pod_key(arena, pod), &claim))
            continue;
        for (size_t i = 0; i < claim.nodes.count; i++) {
            const struct node_info *node = cluster_node(cluster, claim.nodes.items[i]);
            if (node)
                overlay_reserve(overlay, node, gang_claim_reservation(&claim));
        }
    }
}

struct gangs cluster_status_adopt_plans(struct planner_cache *cache, struct overlay *overlay,
                                        struct arena *arena)
{
    struct cluster *cluster = cache_cluster(cache);
    struct gangs gangs = cache_gangs(cache, arena, GANGS_ALL);
    cluster_status_adopt_lone_claims(cache, overlay, arena);
    for (size_t i = 0; i < gangs.count; i++) {
        const struct gang *gang = gangs.items[i];
        for (struct member *member = gang->members; member < gang->members + gang->member_count;
             member++) {
            const char *name = labels_get(&member->pod->annotations, KEY_NODE);
            struct node_info *node = name ? cluster_node(cluster, name) : NULL;
            if (member->node || member->bound || member->placeholder || !node || !node->object)
                continue;
            member->node = node;
            overlay_assume(overlay, node, &member->demand);
        }
    }
    return gangs;
}

struct queue_context cluster_status_context(struct planner_cache *cache, struct arena *arena,
                                            const struct gangs *gangs, int64_t now)
{
    struct queue_context context = {.claims_are_due = true, .keeps_reservations = true};
    for (size_t i = 0; i < gangs->count; i++) {
        const struct gang *gang = gangs->items[i];
        running_add_planned(&context.planned, cache, arena, gang, now);
        struct gang_claim claim;
        bool shown = false;
        for (size_t at = 0; !shown && at < gang->member_count; at++)
            shown = !gang->members[at].node &&
                    shows_claim(arena, gang->members[at].pod, gang->key, &claim);
        if (shown)
            *ARENA_PUSH(arena, context.claims.items, context.claims.count) = claim;
    }
    return context;
}

static int compare_statuses(const void *left, const void *right)
{
    return strcmp(((const struct gang_status *)left)->gang->key,
                  ((const struct gang_status *)right)->gang->key);
}

struct gang_status *cluster_status_find(const struct cluster_status *cluster_status,
                                        const char *key)
{
    struct gang_status wanted = {.gang = &(struct gang){.key = key}};
    return key ? bsearch(&wanted, cluster_status->gangs, cluster_status->count, sizeof wanted,
                         compare_statuses)
               : NULL;
}

struct gang_status *cluster_status_owner(const struct cluster_status *cluster_status,
                                         const struct pod *pod)
{
    return cluster_status_find(cluster_status,
                               cache_gang_key(cluster_status->cache, cluster_status->arena, pod));
}

static enum gang_phase phase_of_placed(const struct gang *gang)
{
    for (size_t i = 0; i < gang->member_count; i++)
        if (gang->members[i].node && !gang->members[i].bound)
            return GANG_PLANNED;
    return GANG_RUNNING;
}

static struct gang_status appraise(const struct cluster_status *cluster_status, struct gang *gang)
{
    struct gang_status status = {.gang = gang, .state = phase_of_placed(gang)};
    status.proposed = ARENA_NEW(cluster_status->arena, bool, gang->member_count);
    bool unassigned = false;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        status.gpus += cache_gpus(cluster_status->cache, &member->demand);
        status.proposed[i] = !member->node && !member->bound;
        unassigned |= status.proposed[i];
    }
    const struct strings *served = &cache_policy(cluster_status->cache)->placement.scheduler_names;
    if (unassigned && served->count && !strings_contain(served, gang->scheduler_name)) {
        status.state = GANG_UNMANAGED;
        status.reason = arena_printf(cluster_status->arena,
                                     "its scheduler, %s, is not in placement.schedulerNames",
                                     gang->scheduler_name);
    } else if (unassigned || (gang->not_ready_reason && gang->member_count < gang->size)) {
        status.state = GANG_WAITING;
    }
    status.span = gang_span(cache_topology(cluster_status->cache), gang);
    return status;
}

/* Within one second the queue goes by who was seen first, which only the server knows. */
static void adopt_place(struct gang *gang)
{
    int64_t place = (int64_t)gang->arrival + INT32_MAX;
    for (size_t i = 0; i < gang->member_count; i++)
        text_to_int(labels_get(&gang->members[i].pod->annotations, KEY_QUEUE_POSITION), 1,
                    INT32_MAX, &place);
    gang->arrival = (uint64_t)place;
}

void cluster_status_open(struct cluster_status *cluster_status, struct planner_cache *cache,
                         struct arena *arena, int64_t now)
{
    struct overlay overlay = {.arena = arena};
    struct gangs gangs = cluster_status_adopt_plans(cache, &overlay, arena);
    *cluster_status = (struct cluster_status){
        .cache = cache,
        .arena = arena,
        .overlay = overlay,
        .now = now,
        .gangs = ARENA_NEW(arena, struct gang_status, gangs.count),
        .queue = queue_new(),
    };
    struct gangs waiting = {0};
    for (size_t i = 0; i < gangs.count; i++) {
        struct gang *gang = gangs.items[i];
        /* A file written by hand has no times, and its gangs are not starved. */
        if (!gang->created)
            gang->created = now;
        adopt_place(gang);
        struct gang_status *status = &cluster_status->gangs[cluster_status->count++];
        *status = appraise(cluster_status, gang);
        if (status->state == GANG_WAITING)
            *ARENA_PUSH(arena, waiting.items, waiting.count) = gang;
    }
    qsort(cluster_status->gangs, cluster_status->count, sizeof(struct gang_status),
          compare_statuses);

    *queue_context(cluster_status->queue) = cluster_status_context(cache, arena, &gangs, now);
    cluster_status->result =
        queue_run(cluster_status->queue, cache, &cluster_status->overlay, arena, &waiting, now);
    estimate_starts(&cluster_status->result, waiting.count);
    for (size_t i = 0; i < cluster_status->result.count; i++) {
        const struct decision *decision = &cluster_status->result.decisions[i];
        struct gang_status *status = cluster_status_find(cluster_status, decision->gang->key);
        status->reason = decision->reason;
        if (decision->growing && !decision->placed) {
            status->state = phase_of_placed(decision->gang);
            continue;
        }
        status->decision = decision;
        status->state = decision->placed ? GANG_PLACEABLE : GANG_WAITING;
        status->span = decision->span;
        status->ideal = decision->ideal;
    }
}

void cluster_status_close(struct cluster_status *cluster_status)
{
    queue_free(cluster_status->queue);
}

void cluster_status_rewind(struct cluster_status *cluster_status, size_t position)
{
    for (size_t i = position; i < cluster_status->result.count; i++) {
        struct gang *gang = cluster_status->result.decisions[i].gang;
        const bool *proposed = cluster_status_find(cluster_status, gang->key)->proposed;
        for (size_t j = 0; j < gang->member_count; j++) {
            struct member *member = &gang->members[j];
            if (!proposed[j] || !member->node)
                continue;
            overlay_forget(&cluster_status->overlay, member->node, &member->demand);
            member->node = NULL;
        }
    }
}

void cluster_status_find_ideals(struct cluster_status *cluster_status, struct gang_status *gangs,
                                size_t count)
{
    struct snapshot *snapshot =
        snapshot_new(cluster_status->cache, &cluster_status->overlay, cluster_status->arena);
    size_t nodes = snapshot->topology->policy->level_count;
    for (struct gang_status *own = gangs; own < gangs + count; own++) {
        if (own->decision || own->state == GANG_UNMANAGED)
            continue;
        if (own->span.at[nodes] > 1)
            own->ideal = place_gang(snapshot,
                                    &(struct place_request){.gang = own->gang, .mode = PLACE_IDEAL})
                             .span;
        /* As in the queue: a gang on nodes that are sick or closed now can beat the ideal. */
        if (!own->ideal.at[nodes] || span_compare(&own->span, &own->ideal) < 0)
            own->ideal = own->span;
    }
}

struct decision gang_status_decision(const struct gang_status *status)
{
    if (status->decision)
        return *status->decision;
    return (struct decision){.gang = status->gang,
                             .placed = status->state != GANG_UNMANAGED,
                             .reason = status->reason,
                             .span = status->span,
                             .ideal = status->ideal};
}

cJSON *gang_status_json(const struct cluster_status *cluster_status,
                        const struct gang_status *status)
{
    struct decision decision = gang_status_decision(status);
    cJSON *json = gang_report_json(cache_topology(cluster_status->cache), &decision);
    cJSON_AddStringToObject(json, "state", gang_phase_name(status->state));
    cJSON_AddNumberToObject(json, "size", (double)status->gang->size);
    cJSON_AddNumberToObject(json, "gpus", (double)status->gpus);
    cJSON_AddNumberToObject(json, "priority", status->gang->priority);
    if (status->decision) {
        cJSON *queue = cJSON_AddObjectToObject(json, "queue");
        cJSON_AddNumberToObject(queue, "position", (double)decision.position);
        cJSON_AddNumberToObject(queue, "length", (double)cluster_status->result.count);
    }
    return json;
}

const char *gang_phase_name(enum gang_phase state)
{
    static const char *const names[] = {
        [GANG_RUNNING] = "running", [GANG_PLANNED] = "planned",     [GANG_PLACEABLE] = "placeable",
        [GANG_WAITING] = "waiting", [GANG_UNMANAGED] = "unmanaged",
    };
    return names[state];
}
