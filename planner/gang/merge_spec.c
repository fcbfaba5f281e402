/* What the members ask for their roles and their gang, and whether they agree. */
#include "cluster/fields/well_known.h"
#include "planner/gang/build.h"

#include <sys/param.h>

static void disagree(struct gang_builder *builder, enum spec_field field,
                     const struct indexed_pod *a, const struct indexed_pod *b)
{
    builder_fail(builder, spec_disagreement(builder->context->arena, builder->context->policy,
                                            field, a->pod->object.name, a->spec.values[field],
                                            b->pod->object.name, b->spec.values[field]));
}

/*
 * Among the members of one role, or with -1 of all. A bound member yields to an unbound one, which
 * is how a gang grows or changes its spec.
 */
static int agree_on(struct gang_builder *builder, enum spec_field field, int role)
{
    const struct indexed_pod *speaker = NULL;
    bool own_sizes = field == SPEC_SIZE && builder->gang->role_count > 1;
    for (size_t i = 0; i < builder->live_count; i++) {
        const struct indexed_pod *member = builder->live[i];
        int value = member->spec.values[field];
        bool bound = member->pod->node_name != NULL;
        if (value < 0 || (role >= 0 && member->role != role) ||
            (own_sizes && value == builder->roles[member->role].size))
            continue;
        if (!speaker ||
            (speaker->pod->node_name && (!bound || pod_is_older(speaker->pod, member->pod))))
            speaker = member;
        else if (!bound && value != speaker->spec.values[field])
            disagree(builder, field, speaker, member);
    }
    return speaker ? speaker->spec.values[field] : -1;
}

static void merge_role(struct gang_builder *builder, int index)
{
    const struct membership_context *context = builder->context;
    struct role_builder *role = &builder->roles[index];
    if (!role->live && role->declared && role->declared->template) {
        builder_fail(builder, gang_spec_read(context->arena, context->policy,
                                             role->declared->template, &role->spec));
        return;
    }
    role->spec = gang_spec_empty();
    for (enum spec_field field = SPEC_GANG_FIELDS; field < SPEC_ROLE_FIELDS; field++)
        role->spec.values[field] = agree_on(builder, field, index);
}

void builder_merge_spec(struct gang_builder *builder)
{
    const struct membership_context *context = builder->context;
    struct gang_spec *spec = &builder->spec;
    builder_fail(builder,
                 gang_spec_read_workload(context->arena, context->policy, builder->workload, spec));
    /* The workload's counts, as only that can be changed while it waits. */
    bool pods_give_patience = spec->patience < 0;
    for (size_t i = 0; i < builder->live_count; i++) {
        const struct indexed_pod *member = builder->live[i];
        struct gang_spec unused;
        if (member->invalid && !member->pod->node_name)
            builder_fail(builder,
                         gang_spec_read(context->arena, context->policy, member->pod, &unused));
        if (pods_give_patience)
            spec->patience = MAX(spec->patience, member->spec.patience);
        spec->has_operator_keys |= member->spec.has_operator_keys;
    }
    for (enum spec_field field = 0; field < SPEC_GANG_FIELDS; field++) {
        int value = agree_on(builder, field, -1);
        spec->values[field] = value < 0 ? spec->values[field] : value;
    }
    for (int role = 0; role < (int)builder->gang->role_count; role++)
        merge_role(builder, role);
    builder->gang->patience =
        spec->patience < 0 ? context->policy->placement.patience : spec->patience;
}

void builder_check_size(struct gang_builder *builder)
{
    const struct membership_context *context = builder->context;
    int size = builder->full_size;
    int live = (int)builder->live_count;
    bool new_and_given = builder->spec.values[SPEC_SIZE] > 0 && !builder->bound;
    builder_fail(builder, gang_spec_check_size(context->arena, context->policy, MAX(size, live)));
    if (new_and_given && live > size)
        builder_fail(builder,
                     spec_error(context->arena, KEY_GANG_SIZE,
                                "it has %d members, but " KEY_GANG_SIZE " is %d; make them equal",
                                live, size));
    if (new_and_given && builder->row)
        builder_fail(builder, gang_spec_check_makes(context->arena, builder->row, size,
                                                    builder->workload_size,
                                                    builder->first->membership.given_name != NULL));

    struct sized_spec roles[MOST_ROLES];
    for (size_t i = 0; i < builder->gang->role_count; i++)
        roles[i] =
            (struct sized_spec){&builder->roles[i].spec, size < 0 ? -1 : builder->roles[i].size};
    builder_fail(builder, gang_spec_check_segments(context->arena, roles, builder->gang->role_count,
                                                   &builder->whole_segments));
}
