/*
 * The forecast is a second snapshot, whose room is changed as jobs end. So the placer itself says
 * where a gang would go, under every rule that a start obeys.
 */
#include "planner/queue/forecast.h"

#include "planner/victims/work.h"

#include <sys/param.h>
#include <utlist.h>

/* A signature's slots, added up for each domain above the nodes. */
struct signature_room {
    const struct pod_signature *present;
    struct pod_signature *signature; /* its copy in the later snapshot */
    bool minds_neighbours;
    int *by_domain;
    struct signature_room *next;
};

struct ending {
    int64_t time;
    const struct running_job *job; /* NULL where a window ends */
};

struct forecast {
    struct snapshot *present;
    struct snapshot *later;
    enum forecast_use use;
    struct ending *endings; /* by time */
    size_t count;
    size_t ended; /* the first so many are in the past */
    int64_t now;
    int64_t time;
    struct resources *planned; /* by position: the overlay's, less what has ended, if any has */
    int *freed_gpus;           /* by position */
    struct signature_room *rooms;
};

static int compare_endings(const void *left, const void *right)
{
    return COMPARE(((const struct ending *)left)->time, ((const struct ending *)right)->time);
}

static void add_ending(struct forecast *forecast, int64_t time, const struct running_job *job)
{
    if (time >= forecast->time && time < END_UNKNOWN)
        *ARENA_PUSH(forecast->later->arena, forecast->endings, forecast->count) =
            (struct ending){time, job};
}

/* Work that can be requeued leaves when another's reservation of its nodes begins. */
static int64_t leaves_at(const struct snapshot *snapshot, const struct running_job *job,
                         int64_t now)
{
    const struct pod *first = job->pods->pod;
    int64_t end = running_end(job, now);
    int64_t start = end;
    for (size_t i = 0; first && snapshot->reservations->booking_count && i < job->pod_count; i++)
        for (const struct reservation *at = reservations_on(
                 snapshot->reservations, snapshot->topology->leaves[job->pods[i].position].node);
             at && job->pods[i].gpus; at = at->next_on_node)
            if (at->policy && at->start < start && window_excludes(at, first->object.namespace))
                start = at->start;
    return start < end && pod_can_be_requeued(snapshot->cache, first) ? MAX(start, now) : end;
}

struct forecast *forecast_new(struct timeline *timeline, enum forecast_use use)
{
    struct snapshot *present = timeline->snapshot;
    struct arena *arena = present->arena;
    const struct topology *topology = present->topology;
    struct forecast *forecast = ARENA_NEW(arena, struct forecast, 1);
    *forecast = (struct forecast){
        .present = present,
        .later = snapshot_new(present->cache, present->reservations, arena),
        .use = use,
        .now = timeline->now,
        .time = timeline->now,
        .planned = ARENA_NEW(arena, struct resources, (size_t)topology->leaf_count),
        .freed_gpus = ARENA_NEW(arena, int, (size_t)topology->leaf_count),
    };
    forecast->later->changes_seen = SIZE_MAX; /* its room is kept here */
    memcpy(forecast->later->capacities, present->capacities,
           (size_t)topology->leaf_count * sizeof *present->capacities);
    const struct running_jobs *jobs = timeline_jobs(timeline);
    for (size_t i = 0; i < jobs->count; i++)
        add_ending(forecast, leaves_at(present, jobs->items[i], timeline->now), jobs->items[i]);
    for (int i = 0;
         use == FORECAST_ESTIMATE && topology->has_maintenance && i < topology->leaf_count; i++)
        add_ending(forecast, topology->leaves[i].node->object->maintenance.end, NULL);
    for (size_t i = 0; use == FORECAST_ESTIMATE && i < present->reservations->booking_count; i++)
        add_ending(forecast, present->reservations->bookings[i].policy->end, NULL);
    SORT(forecast->endings, forecast->count, compare_endings);
    return forecast;
}

static int free_gpus(const struct forecast *forecast, int position)
{
    const struct node_capacity *now = &forecast->present->capacities[position];
    return MAX(0, MIN(now->gpus[0] + forecast->freed_gpus[position], now->gpus[1]));
}

static int slots_then(const struct forecast *forecast, const struct signature_room *room,
                      int position)
{
    const struct pod_signature *signature = room->signature;
    const struct node_info *node = forecast->later->topology->leaves[position].node;
    int slots = lacks_gpus(signature, node, free_gpus(forecast, position))
                    ? 0
                    : signature->slots[1][position];
    if (slots) {
        int left =
            node_slots_beside(node, &signature->demand, LOAD_BOUND, &forecast->planned[position]);
        slots = MIN(slots, left);
    }
    /* A port or an anti-affinity that bars it now is taken to leave with the last GPU pod. */
    if (slots && room->minds_neighbours &&
        (!forecast->freed_gpus[position] ||
         free_gpus(forecast, position) < forecast->present->capacities[position].gpus[1]) &&
        filter_node(signature->filter, node, LOAD_BOUND))
        return 0;
    return slots;
}

static void count_slots(const struct topology *topology, struct signature_room *room, int position,
                        int slots)
{
    room->by_domain[0] += slots;
    for (int tier = 0; tier + 1 < topology->tier_count; tier++)
        room->by_domain[topology->leaves[position].path[tier]] += slots;
}

static void refill(struct forecast *forecast, struct signature_room *room, int position)
{
    int16_t *slots = &room->signature->slots[0][position];
    int change = slots_then(forecast, room, position) - *slots;
    *slots = (int16_t)(*slots + change);
    count_slots(forecast->later->topology, room, position, change);
    if (forecast->use == FORECAST_ESTIMATE)
        forecast->later->capacities[position].gpus[0] = (int16_t)free_gpus(forecast, position);
}

static void free_room(struct forecast *forecast, const struct running_job *job, int sign)
{
    for (size_t i = 0; job && i < job->pod_count; i++) {
        const struct running_pod *pod = &job->pods[i];
        struct resources *planned = &forecast->planned[pod->position];
        const struct resources *assumed = overlay_assumed(
            forecast->later->overlay, forecast->later->topology->leaves[pod->position].node);
        if (assumed && !planned->count)
            resources_accumulate(forecast->later->arena, planned, assumed, 1);
        resources_accumulate(forecast->later->arena, planned, &pod->demand, -sign);
        forecast->freed_gpus[pod->position] += sign * pod->gpus;
        for (struct signature_room *room = forecast->rooms; room; room = room->next)
            refill(forecast, room, pod->position);
    }
}

/* A signature is copied as the nodes are now, which spares filling it, and then catches up. */
static struct signature_room *room_for(struct forecast *forecast,
                                       const struct pod_signature *present)
{
    struct signature_room *room = NULL;
    LL_SEARCH_SCALAR(forecast->rooms, room, present, present);
    if (room)
        return room;
    const struct topology *topology = forecast->later->topology;
    struct arena *arena = forecast->later->arena;
    struct pod_signature *signature = ARENA_COPY(arena, present, 1);
    signature->slots[0] = ARENA_COPY(arena, present->slots[0], (size_t)topology->leaf_count);
    LL_PREPEND(forecast->later->signatures, signature);
    room = ARENA_NEW(arena, struct signature_room, 1);
    *room = (struct signature_room){
        .present = present,
        .signature = signature,
        .minds_neighbours = filter_minds_neighbours(signature->filter),
        .by_domain = ARENA_NEW(arena, int, (size_t)topology->tiers[topology->tier_count - 1].first),
    };
    LL_PREPEND(forecast->rooms, room);
    for (int position = 0; position < topology->leaf_count; position++) {
        if (signature->slots[0][position])
            count_slots(topology, room, position, signature->slots[0][position]);
        if (forecast->planned[position].count)
            refill(forecast, room, position);
    }
    return room;
}

struct forecast_request forecast_request(struct forecast *forecast,
                                         const struct place_request *place, int64_t run_time)
{
    const struct gang *gang = place->gang;
    struct forecast_request request = {.place = *place, .run_time = run_time};
    struct pod_signature **signatures = snapshot_signatures(forecast->present, gang);
    for (size_t i = 0; i < gang->member_count; i++) {
        struct signature_room *room = request.room && request.room->present == signatures[i]
                                          ? request.room
                                          : room_for(forecast, signatures[i]);
        if (gang->members[i].node)
            continue;
        if (!request.room || room->signature->gpus > request.room->signature->gpus) {
            request.room = room;
            request.needed = 0;
        }
        request.needed += room == request.room;
    }
    return request;
}

bool forecast_is_empty(const struct forecast *forecast)
{
    return !forecast->count;
}

int64_t forecast_time(const struct forecast *forecast)
{
    return forecast->time;
}

int64_t forecast_next(const struct forecast *forecast)
{
    return forecast->ended < forecast->count ? forecast->endings[forecast->ended].time : NEVER;
}

void forecast_seek(struct forecast *forecast, int64_t time)
{
    while (forecast->ended && forecast->endings[forecast->ended - 1].time > time)
        free_room(forecast, forecast->endings[--forecast->ended].job, -1);
    while (forecast_next(forecast) <= time)
        free_room(forecast, forecast->endings[forecast->ended++].job, 1);
    forecast->time = time;
}

/* The narrowest tier above the nodes of which the gang must keep to one domain, or -1. */
static int home_tier(const struct topology *topology, const struct gang *gang,
                     const struct span *widest)
{
    int tier = -1;
    while (tier + 2 < topology->tier_count &&
           (topology->tiers[tier + 1].level <= gang->required_level ||
            (widest && widest->at[topology->tiers[tier + 1].level] == 1)))
        tier++;
    return tier;
}

/* Where the gang could fit by the count of slots: one domain, the whole cluster, or NULL. */
static const struct domain *candidate(const struct forecast *forecast,
                                      const struct forecast_request *request,
                                      const struct span *widest)
{
    const struct topology *topology = forecast->later->topology;
    if (!request->room || request->room->by_domain[0] < request->needed)
        return NULL;
    int tier = home_tier(topology, request->place.gang, widest);
    if (tier < 0)
        return topology->domains;
    const struct domain *found = NULL;
    const struct tier *home = &topology->tiers[tier];
    for (int id = home->first; id < home->first + home->count; id++) {
        if (request->room->by_domain[id] < request->needed)
            continue;
        if (found)
            return topology->domains;
        found = &topology->domains[id];
    }
    return found;
}

bool forecast_may_fit(const struct forecast *forecast, const struct forecast_request *request,
                      const struct span *widest)
{
    return candidate(forecast, request, widest) != NULL;
}

struct placement forecast_place(struct forecast *forecast, const struct forecast_request *request,
                                const struct span *widest)
{
    const struct domain *within = candidate(forecast, request, widest);
    if (!within)
        return (struct placement){0};
    bool claims = forecast->use == FORECAST_CLAIM;
    struct place_request then = request->place;
    then.mode = claims ? PLACE_EVICT : PLACE_START;
    then.within = within;
    then.occupant.start = forecast->time;
    then.occupant.end = run_time_end(forecast->time, request->run_time);
    then.occupant.backfills = !claims;
    struct placement placement = place_gang(forecast->later, &then);
    return !widest || span_compare(&placement.span, widest) <= 0 ? placement
                                                                 : (struct placement){0};
}

/* Step 0 is the present, and each further one an ending. */
static void seek_step(struct forecast *forecast, size_t step)
{
    forecast_seek(forecast, step ? forecast->endings[step - 1].time : forecast->now);
}

struct placement forecast_soonest(struct forecast *forecast, const struct forecast_request *request,
                                  const struct span *widest, int64_t latest)
{
    size_t steps = forecast->count + 1;
    while (steps > 1 && forecast->endings[steps - 2].time > latest)
        steps--;
    /*
     * The answer is from `low` to `high`. Moving is the cost, so the search gallops on from where
     * the forecast stands: a run of gangs that never fit leaves it at the end.
     */
    struct placement best = {0};
    size_t low = 0;
    size_t high = steps;
    size_t step = MIN(forecast->ended, steps - 1);
    for (size_t stride = 1; low < high; stride += stride / 2 + 1) {
        seek_step(forecast, step);
        struct placement placement = forecast_place(forecast, request, widest);
        if (placement.nodes) {
            best = placement;
            high = step;
        } else {
            low = step + 1;
        }
        step = best.nodes ? low + (high - low) / 2 : MIN(step + stride, steps - 1);
    }
    if (best.nodes)
        seek_step(forecast, high);
    return best;
}

void forecast_start(struct forecast *forecast, const struct forecast_request *request,
                    const struct placement *placement)
{
    const struct gang *gang = request->place.gang;
    struct arena *arena = forecast->later->arena;
    struct pod_signature **signatures = snapshot_signatures(forecast->later, gang);
    struct running_job *job = ARENA_NEW(arena, struct running_job, 1);
    job->pods = ARENA_NEW(arena, struct running_pod, gang->member_count);
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].node)
            job->pods[job->pod_count++] = (struct running_pod){
                NULL, placement->nodes[i]->position, signatures[i]->gpus, gang->members[i].demand};
    free_room(forecast, job, -1);
    if (!request->run_time)
        return;
    struct ending ending = {forecast->time + request->run_time, job};
    add_ending(forecast, ending.time, job);
    size_t at = forecast->count - 1;
    for (; at && forecast->endings[at - 1].time > ending.time; at--)
        forecast->endings[at] = forecast->endings[at - 1];
    forecast->endings[at] = ending;
}
