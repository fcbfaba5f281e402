#include "gang/survey.h"

#include <search.h>
#include <sys/param.h>
#include <utlist.h>

struct label_ids {
    const char *key;
    int *ids; /* by position */
    struct label_ids *next;
};

struct survey *survey_new(struct world *world, struct arena *arena)
{
    struct survey *survey = ARENA_NEW(arena, struct survey, 1);
    *survey = (struct survey){.world = world, .fleet = world_fleet(world), .arena = arena};
    survey->offers = ARENA_NEW(arena, struct offer, (size_t)survey->fleet->site_count);
    return survey;
}

static struct shape *find_shape(struct survey *survey, const struct member *member)
{
    struct shape *shape = NULL;
    LL_FOREACH (survey->shapes, shape)
        if (resources_equal(&shape->demand, &member->demand) &&
            filter_same(shape->pod, member->pod))
            return shape;
    const struct filter *filter = filter_new(survey->arena, world_cluster(survey->world),
                                             world_policy(survey->world), member->pod);
    LL_FOREACH (survey->shapes, shape)
        if (resources_equal(&shape->demand, &member->demand) && filter_equal(shape->filter, filter))
            return shape;

    shape = ARENA_NEW(survey->arena, struct shape, 1);
    *shape = (struct shape){
        .pod = member->pod,
        .demand = member->demand,
        .gpus = (int)MIN(world_gpus(survey->world, &member->demand), INT16_MAX),
        .filter = filter,
    };
    LL_PREPEND(survey->shapes, shape);
    return shape;
}

struct shape **survey_shapes(struct survey *survey, struct arena *arena, const struct gang *gang)
{
    struct shape **shapes = ARENA_NEW(arena, struct shape *, gang->member_count);
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        bool as_before =
            i && resources_equal(&member[-1].demand, &member->demand) &&
            (member[-1].pod == member->pod || filter_same(member[-1].pod, member->pod));
        shapes[i] = as_before ? shapes[i - 1] : find_shape(survey, member);
    }
    return shapes;
}

static int shifted_slots(const struct host *host, const struct resources *demand,
                         const struct resources *shift, enum load load)
{
    int64_t slots = MOST_MEMBERS;
    for (size_t i = 0; i < demand->count; i++) {
        const struct resource *wanted = &demand->items[i];
        int64_t room = host_free(host, wanted->id, load) + resources_get(shift, wanted->id);
        if (wanted->amount > 0)
            slots = MIN(slots, MAX(room, 0) / wanted->amount);
    }
    return (int)slots;
}

int survey_slots(struct survey *survey, struct shape *shape, int position, enum load load)
{
    const struct resources *shift = survey->shifts ? survey->shifts[position] : NULL;
    bool shifted = false;
    for (size_t i = 0; shift && i < shift->count; i++)
        shifted |= shift->items[i].amount != 0;
    int16_t **known = &shape->known_slots[load == LOAD_RESIDENT];
    if (!*known)
        *known = ARENA_NEW(survey->arena, int16_t, (size_t)survey->fleet->site_count);
    if (!shifted && (*known)[position])
        return (*known)[position] - 1;

    const struct host *host = survey->fleet->sites[position].host;
    int slots = shifted ? shifted_slots(host, &shape->demand, shift, load)
                        : host_slots(host, &shape->demand, load);
    slots = slots > 0 && !filter_host(shape->filter, host, load) ? MIN(slots, MOST_MEMBERS) : 0;
    if (!shifted)
        (*known)[position] = (int16_t)(slots + 1);
    return slots;
}

void survey_reserve(struct survey *survey, struct host *host, const struct resources *demand)
{
    cluster_reserve(world_cluster(survey->world), host, demand);
    struct shape *shape = NULL;
    LL_FOREACH (survey->shapes, shape)
        if (shape->known_slots[0])
            shape->known_slots[0][host->position] = 0;
}

void survey_shift(struct survey *survey, int position, const struct resources *demand, int sign)
{
    if (!survey->shifts)
        survey->shifts =
            ARENA_NEW(survey->arena, struct resources *, (size_t)survey->fleet->site_count);
    if (!survey->shifts[position])
        survey->shifts[position] = ARENA_NEW(survey->arena, struct resources, 1);
    struct resources *shift = survey->shifts[position];
    for (size_t i = 0; i < demand->count; i++) {
        size_t at = 0;
        while (at < shift->count && shift->items[at].id != demand->items[i].id)
            at++;
        if (at == shift->count)
            ARENA_PUSH(survey->arena, shift->items, shift->count)->id = demand->items[i].id;
        shift->items[at].amount += sign * demand->items[i].amount;
    }
}

static int *number_values(struct survey *survey, const char *key)
{
    const struct fleet *fleet = survey->fleet;
    int *ids = ARENA_NEW(survey->arena, int, (size_t)fleet->site_count);
    struct hsearch_data seen = {0};
    if (!hcreate_r(2 * (size_t)fleet->site_count, &seen))
        must(NULL);
    for (int i = 0; i < fleet->site_count; i++) {
        ENTRY entry = {(char *)labels_get(&fleet->sites[i].host->node->labels, key), &ids[i]};
        ENTRY *first = NULL;
        if (entry.key && hsearch_r(entry, ENTER, &first, &seen))
            ids[i] = (int)((int *)first->data - ids) + 1;
    }
    hdestroy_r(&seen);
    return ids;
}

int survey_label(struct survey *survey, const char *key, int position)
{
    struct label_ids *label = survey->labels;
    while (label && !text_equal(label->key, key))
        label = label->next;
    if (!label) {
        label = ARENA_NEW(survey->arena, struct label_ids, 1);
        *label = (struct label_ids){.key = key, .ids = number_values(survey, key)};
        LL_PREPEND(survey->labels, label);
    }
    return label->ids[position];
}
