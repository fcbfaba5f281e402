#include "planner/gang/build.h"

#include "cluster/device_counts.h"
#include "cluster/fields/well_known.h"
#include "filter/filter.h"

#include <sys/param.h>

void builder_fail(struct gang_builder *builder, struct spec_error error)
{
    if (!error.message || builder->gang->invalid_key)
        return;
    builder->gang->not_ready_reason = error.message;
    builder->gang->invalid_key = error.key;
}

void builder_wait(struct gang_builder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!builder->gang->not_ready_reason)
        builder->gang->not_ready_reason = arena_vprintf(builder->context->arena, format, arguments);
    va_end(arguments);
}

bool pod_is_older(const struct pod *a, const struct pod *b)
{
    return a->object.created != b->object.created ? a->object.created < b->object.created
                                                  : strcmp(a->object.name, b->object.name) < 0;
}

static void collect_members(struct gang_builder *builder)
{
    struct gang_pods *pods = builder->pods;
    builder->live = ARENA_NEW(builder->context->arena, struct indexed_pod *, pods->count);
    /* Until the old workers leave they are the gang, which so keeps its leader's room. */
    int64_t restarted_at = lws_restarted_at(builder->context->store, pods);
    if (restarted_at)
        builder_wait(builder, "the workers of its last leader have not been deleted yet");
    for (struct indexed_pod *entry = pods->items; entry < pods->items + pods->count; entry++) {
        const struct pod *pod = entry->pod;
        if (restarted_at && pod->object.created >= restarted_at && !pod->node_name)
            continue;
        bool ended = pod->finished || pod->object.deleting ||
                     membership_is_stale(builder->context->store, &entry->membership, pod);
        if (!pod_is_member(builder->context, &entry->membership, pod)) {
            builder->bystanders += !ended;
        } else if (ended) {
            builder->gang->leaving += pod->node_name && !pod->finished;
        } else {
            builder->live[builder->live_count++] = entry;
            builder->bound += pod->node_name != NULL;
            if (!builder->first || pod_is_older(pod, builder->first->pod))
                builder->first = entry;
        }
    }
}

static void find_workload(struct gang_builder *builder)
{
    const struct indexed_pod *first = builder->first;
    for (size_t i = 0; i < builder->live_count; i++)
        if (builder->live[i]->membership.origin != first->membership.origin)
            return;
    builder->row = first->membership.row;
    builder->workload =
        membership_workload(builder->context->store, &first->membership, first->pod);
    const struct object *object = builder->workload ? &builder->workload->object : NULL;
    builder->gang->workload = object ? (struct owner){object->kind->api_version, object->kind->name,
                                                      object->name, object->uid}
                                     : first->pod->controller;
}

/* Of a workload with roles, a gang that has just one of them is named after it too. */
static const char *name_of(const struct gang_builder *builder)
{
    const struct membership *membership = &builder->first->membership;
    const struct workload_row *row = membership->row;
    if (membership->given_name || (membership->group && !builder->row))
        return membership->given_name ? membership->given_name : membership->group;
    const char *part = row->part_key ? pod_setting(builder->first->pod, row->part_key) : NULL;
    if (row->replica_key && builder->gang->role_count == 1)
        part = membership->role;
    return part ? arena_printf(builder->context->arena, "%s-%s", membership->workload, part)
                : membership->workload;
}

/* Only while others run: a gang that starts afresh is better off with the least span. */
static const char **former_nodes(const struct gang_builder *builder, int rank_count)
{
    const struct gang_pods *pods = builder->pods;
    const char **nodes = ARENA_NEW(builder->scratch, const char *, (size_t)rank_count);
    for (size_t rank = 0; builder->bound && rank < MIN(pods->former_count, (size_t)rank_count);
         rank++)
        nodes[rank] = pods->former_nodes[rank];
    int64_t *newest = ARENA_NEW(builder->scratch, int64_t, (size_t)rank_count);
    for (size_t i = 0; builder->bound && i < pods->count; i++) {
        const struct indexed_pod *entry = &pods->items[i];
        int rank = entry->rank >= 0 ? entry->rank : entry->spec.values[SPEC_RANK];
        if (rank >= 0 && rank < rank_count && entry->pod->node_name &&
            entry->pod->object.created >= newest[rank]) {
            nodes[rank] = entry->pod->node_name;
            newest[rank] = entry->pod->object.created;
        }
    }
    return nodes;
}

static struct member *add_member(struct gang_builder *builder, const struct pod *pod, int role,
                                 int rank, const char *former_node)
{
    const struct membership_context *context = builder->context;
    struct gang *gang = builder->gang;
    gang->members[gang->member_count++] = (struct member){
        .pod = pod,
        .rank = rank,
        .role = role,
        .demand = pod_demand(context->arena, builder->cluster, pod),
        .node = cluster_node(builder->cluster, pod->node_name),
        .bound = pod->node_name != NULL,
        .allocated = pod_is_allocated(builder->cluster, pod),
        .former_node = pod->node_name ? NULL : former_node,
    };
    for (size_t i = 0; i < pod->scheduling_gates.count; i++)
        gang->foreign_gate |= !text_equal(pod->scheduling_gates.items[i], KEY_GANG);
    const char *missing = pod_awaited_claim(context, pod);
    if (missing)
        builder_wait(builder, "the resource claim or template %s is not found", missing);
    return &gang->members[gang->member_count - 1];
}

/*
 * With managedResources the scheduler binds a launcher without asking, on any node at all. It must
 * not tie the members with GPUs to that node's domain.
 */
static bool went_its_own_way(const struct membership_context *context, const struct pod *pod)
{
    return pod->node_name && !pod_has_gpus(context, pod) &&
           !text_equal(labels_get(&pod->annotations, KEY_NODE), pod->node_name);
}

static void leave_out_launchers(struct gang_builder *builder)
{
    struct gang *gang = builder->gang;
    struct member *kept = gang->members;
    EACH (member, gang)
        if (!went_its_own_way(builder->context, member->pod))
            *kept++ = *member;
    size_t launchers = gang->member_count - (size_t)(kept - gang->members);
    gang->member_count -= launchers;
    gang->size -= launchers;
}

static int placeholders_of(const struct gang_builder *builder, int role)
{
    bool ordered = !builder->gang->not_ready_reason && builder_role_is_ordered(builder, role);
    return ordered ? MAX(builder->roles[role].owed - builder->roles[role].live, 0) : 0;
}

/* Judged by the role's last, which is the least like the pods that exist. */
static size_t bytes_of_placeholder(const struct gang_builder *builder, int index)
{
    const struct gang_role *role = &builder->gang->roles[index];
    struct membership_context context = *builder->context;
    struct gang_builder trial = *builder;
    size_t before = builder->scratch->used;
    context.arena = builder->scratch;
    trial.context = &context;
    const struct pod *pod = builder_placeholder(&trial, index, role->first_rank + role->ranks - 1);
    if (pod)
        pod_demand(context.arena, builder->cluster, pod);
    return builder->scratch->used - before + sizeof(struct member);
}

/* One small object can ask for thousands. Gives how many there will be. */
static size_t allow_placeholders(struct gang_builder *builder)
{
    struct gang *gang = builder->gang;
    size_t count = 0;
    for (int i = 0; i < (int)gang->role_count; i++) {
        size_t wanted = (size_t)placeholders_of(builder, i);
        count += wanted;
        gang->placeholder_bytes += wanted ? wanted * bytes_of_placeholder(builder, i) : 0;
    }
    if (gang->placeholder_bytes <= builder->placeholder_bytes)
        return count;
    builder_wait(builder,
                 "its %zu pods that do not exist yet would pass the limit on "
                 "such pods; smaller and older gangs go first",
                 count);
    return 0;
}

static void add_role_members(struct gang_builder *builder, int index, const struct pod *const *pods,
                             const char *const *nodes)
{
    const struct gang_role *role = &builder->gang->roles[index];
    int placeholders = placeholders_of(builder, index);
    for (int rank = role->first_rank; rank < role->first_rank + role->ranks; rank++) {
        const struct pod *pod = pods[rank];
        if (!pod && placeholders-- > 0)
            pod = builder_placeholder(builder, index, rank);
        if (pod)
            add_member(builder, pod, index, rank, nodes[rank])->placeholder = !pods[rank];
    }
}

static void add_members(struct gang_builder *builder)
{
    struct arena *arena = builder->context->arena;
    struct gang *gang = builder->gang;
    int rank_count = builder_assign_ranks(builder);
    const struct pod **pods = ARENA_NEW(builder->scratch, const struct pod *, (size_t)rank_count);
    for (size_t i = 0; i < builder->live_count; i++) {
        pods[builder->live[i]->rank] = builder->live[i]->pod;
        gang->priority = MAX(gang->priority, builder->live[i]->pod->priority);
    }
    const char **nodes = former_nodes(builder, rank_count);
    gang->members =
        ARENA_NEW(arena, struct member, builder->live_count + allow_placeholders(builder));
    for (size_t i = 0; i < gang->role_count; i++) {
        builder->spec.has_operator_keys |= builder->roles[i].spec.has_operator_keys;
        add_role_members(builder, (int)i, pods, nodes);
    }
}

static bool has_failed(const struct node_info *node)
{
    return node->object &&
           (node_unready_cause(node->object) || node_health(node).health == HEALTH_FAILED);
}

/* A Job's finalizer outlasts a forced deletion. The taint acts only on a node that is not ready. */
static const char *command_to_end(struct arena *arena, const struct indexed_pod *old)
{
    const struct pod *pod = old->pod;
    if (owner_is(&pod->controller, &job_kind) && node_unready_cause(old->node->object))
        return arena_printf(arena,
                            "kubectl taint node %s node.kubernetes.io/out-of-service:NoExecute",
                            pod->node_name);
    return arena_printf(arena, "kubectl delete pod -n %s %s --force", pod->object.namespace,
                        pod->object.name);
}

/* Many controllers make a pod's successor only once it has gone, which takes a kubelet. */
static const char *old_pod_in_the_way(const struct gang_builder *builder)
{
    for (size_t i = 0; i < builder->pods->count; i++) {
        const struct indexed_pod *old = &builder->pods->items[i];
        if (old->pod->object.deleting && old->node && has_failed(old->node))
            return arena_printf(builder->context->arena,
                                "; its old pod %s is still terminating on the failed node %s; if "
                                "that node is down, run `%s`",
                                old->pod->object.name, old->pod->node_name,
                                command_to_end(builder->context->arena, old));
    }
    return "";
}

/* An elastic gang may start before all its pods exist, if each role has its least. */
static void check_members_exist(struct gang_builder *builder)
{
    const struct gang *gang = builder->gang;
    int counts[MOST_ROLES] = {0};
    EACH (member, gang)
        counts[member->role]++;
    bool enough = gang->member_count >= (gang->min_size ? gang->min_size : gang->size);
    for (size_t i = 0; gang->min_size && i < gang->role_count; i++)
        enough = enough && counts[i] >= gang->roles[i].least;
    if (!enough)
        builder_wait(builder, "%zu of %zu members exist%s", gang->member_count, gang->size,
                     old_pod_in_the_way(builder));
}

/* Members that run may be from before their workload was routed to another scheduler. */
static const char *scheduler_of(const struct gang_builder *builder)
{
    const struct pod *newest = NULL;
    for (size_t i = 0; builder->bound && i < builder->live_count; i++) {
        const struct pod *pod = builder->live[i]->pod;
        if (!pod->node_name && (!newest || pod_is_older(newest, pod)))
            newest = pod;
    }
    return (newest ? newest : builder->first->pod)->scheduler_name;
}

static bool has_pods(const struct gang *gang)
{
    EACH (member, gang)
        if (!member->placeholder)
            return true;
    return false;
}

/* Gives whether the gang has a member. */
static bool build(struct gang_builder *builder, bool cliques)
{
    struct gang *gang = builder->gang;
    collect_members(builder);
    if (!builder->first)
        return false;
    builder_find_rollout(builder);
    const struct pod *first = builder->first->pod;
    gang->namespace = first->object.namespace;
    gang->required_level = -1;
    gang->scheduler_name = scheduler_of(builder);
    gang->priority = first->priority;
    find_workload(builder);
    builder_find_roles(builder);
    gang->name = name_of(builder);
    builder_merge_spec(builder);
    builder_find_size(builder);
    builder_check_size(builder);
    add_members(builder);
    leave_out_launchers(builder);
    if (!has_pods(gang))
        return false;
    builder_find_minimum(builder);
    check_members_exist(builder);
    builder_add_kueue_topology(builder);
    builder_add_levels(builder, cliques);
    builder_add_rdma_boundary(builder);
    builder_note_foreign_requests(builder);
    builder_mind_bystanders(builder);
    gang_add_affinity(builder->context->arena, builder->cluster, gang);
    return true;
}

struct gang *gang_build(const struct membership_context *context, const struct cluster *cluster,
                        const struct gang_pods *pods, bool cliques, size_t placeholder_bytes)
{
    struct gang *gang = ARENA_NEW(context->arena, struct gang, 1);
    struct arena scratch = {0};
    struct gang_pods copy = {.index = pods->index,
                             .items = ARENA_COPY(&scratch, pods->items, pods->count),
                             .count = pods->count,
                             .former_nodes = pods->former_nodes,
                             .former_count = pods->former_count};
    gang->key = pods->key;
    gang->arrival = pods->arrival;
    struct gang_builder builder = {.context = context,
                                   .cluster = cluster,
                                   .pods = &copy,
                                   .gang = gang,
                                   .scratch = &scratch,
                                   .placeholder_bytes = placeholder_bytes};
    bool has_members = build(&builder, cliques);
    int *ranks = ARENA_NEW(context->arena, int, copy.count);
    for (size_t i = 0; i < copy.count; i++)
        ranks[i] = copy.items[i].rank;
    gang->indexed_ranks = ranks;
    arena_free(&scratch);
    return has_members ? gang : NULL;
}
