/* How many members a gang should have now, and how few it can run with. */
#include "cluster/fields/well_known.h"
#include "planner/durations.h"
#include "planner/gang/build.h"

#include <strings.h>
#include <sys/param.h>

static bool is_of(const struct role_builder *role, const struct indexed_pod *entry)
{
    return !role->name ||
           (entry->membership.role && strcasecmp(role->name, entry->membership.role) == 0);
}

static int stated(const struct gang_builder *builder, const struct role_builder *role,
                  const char *key)
{
    int64_t most = -1;
    /* During a change of size the newest pods, which are the unbound ones, know best. */
    for (size_t i = 0; key && i < builder->live_count; i++) {
        const struct pod *pod = builder->live[i]->pod;
        if (is_of(role, builder->live[i]) && (most < 0 || !pod->node_name) &&
            text_to_int(pod_setting(pod, key), 1, MOST_REPLICAS, &most) && !pod->node_name)
            break;
    }
    return (int)most;
}

/* The Job's status lags behind its pods, and its pods may have been deleted. */
static int owed_by(const struct workload *job, int succeeded_pods)
{
    int succeeded = MAX(job->succeeded, succeeded_pods);
    if (job->stopped || job->object.deleting || (job->completions < 0 && succeeded))
        return 0;
    int at_once = role_size(&job->roles[0]);
    return job->completions < 0 ? at_once : MAX(0, MIN(at_once, job->completions - succeeded));
}

static const struct workload *job_named(const struct gang_builder *builder, const char *name)
{
    return (const struct workload *)store_get(builder->context->store, &job_kind,
                                              builder->gang->namespace, name);
}

static const struct workload *job_of(const struct gang_builder *builder, const struct pod *pod)
{
    return job_named(builder, owner_is(&pod->controller, &job_kind)
                                  ? pod->controller.name
                                  : labels_get(&pod->labels, "batch.kubernetes.io/job-name"));
}

/* A Job with no pod left counts only if it has done work: an earlier attempt's may linger. */
static const struct workload *job_without_pods(const struct gang_builder *builder,
                                               const struct role_builder *role, int replica)
{
    const struct workload *job =
        role->name ? job_named(builder, arena_printf(builder->context->arena, "%s-%s-%d",
                                                     builder->first->membership.workload,
                                                     role->name, replica))
                   : NULL;
    return job && job->succeeded && !job->object.deleting ? job : NULL;
}

/* A JobSet's role is a number of equal Jobs, each of which may have done part of its work. */
static void size_jobs(const struct gang_builder *builder, struct role_builder *role)
{
    const struct gang_pods *pods = builder->pods;
    const struct workload *own = NULL;
    for (size_t i = 0; i < builder->live_count && !own; i++)
        own = is_of(role, builder->live[i]) ? job_of(builder, builder->live[i]->pod) : NULL;
    int replicas = stated(builder, role, builder->row->replicas_key);
    replicas = replicas < 0 && role->declared ? role->declared->replicas : replicas;
    if (!own && !role->declared)
        return;
    role->hosts = own ? role_size(&own->roles[0]) : role->hosts;
    replicas = replicas < 0 ? 1 : replicas;
    role->size = role->owed = role_size(&(struct role){.replicas = replicas, .hosts = role->hosts});
    if (!role->size || role->size > builder->context->policy->placement.max_gang_size)
        return;
    struct progress {
        const struct pod *pod;
        int succeeded;
    } *jobs = ARENA_NEW(builder->scratch, struct progress, (size_t)replicas);
    for (const struct indexed_pod *entry = pods->items; entry < pods->items + pods->count;
         entry++) {
        int replica = entry->membership.replica;
        if (replica >= 0 && replica < replicas && is_of(role, entry))
            jobs[replica] =
                (struct progress){entry->pod, jobs[replica].succeeded + entry->pod->succeeded};
    }
    role->owed = 0;
    for (int i = 0; i < replicas; i++) {
        const struct workload *job =
            jobs[i].pod ? job_of(builder, jobs[i].pod) : job_without_pods(builder, role, i);
        /* A JobSet makes such a Job again, or ends. */
        if (job && builder->workload && (job->failed || job->object.deleting))
            job = NULL;
        role->owed +=
            job ? owed_by(job, jobs[i].succeeded) : MAX(role->hosts - jobs[i].succeeded, 0);
    }
}

/* Pods that ended before this gang began belong to an earlier one of its name. */
static int succeeded_pods(const struct gang_builder *builder, const struct role_builder *role)
{
    const struct gang_pods *pods = builder->pods;
    const struct pod *first = builder->first->pod;
    bool several_owners = !builder->row || builder->row->owns_jobs;
    int count = 0;
    for (const struct indexed_pod *entry = pods->items; entry < pods->items + pods->count;
         entry++) {
        const struct pod *pod = entry->pod;
        if (!pod->succeeded || !is_of(role, entry))
            continue;
        if (pod->controller.uid && first->controller.uid)
            count += text_equal(pod->controller.uid, first->controller.uid) ||
                     (builder->bound && several_owners);
        else
            count += builder->bound || (pod->bound_at && first->object.created <= pod->bound_at);
    }
    return count;
}

/* For pods that do not say which role they have. -1 for an object that only states a minimum. */
static int size_of_all_roles(const struct gang_builder *builder)
{
    const struct workload *workload = builder->workload;
    int size = workload && workload->role_count ? 0 : -1;
    for (size_t i = 0; workload && i < workload->role_count; i++) {
        const struct pod *template = workload->roles[i].template;
        if (!template || template_is_member(builder->context, builder->row, workload, template,
                                            builder->first->membership.given_name))
            size += role_size(&workload->roles[i]);
    }
    return size;
}

void builder_size_role(const struct gang_builder *builder, struct role_builder *role)
{
    const struct workload_row *row = builder->row;
    const struct workload *workload = builder->workload;
    role->size = -1;
    role->hosts = role->declared ? role->declared->hosts : 1;
    if (row && row->replicas_key) {
        size_jobs(builder, role);
        return;
    }
    int on_pods = stated(builder, role, row ? row->size_key : NULL);
    int bystanders = row && row->counts_all_pods && !role->name ? builder->bystanders : 0;
    if (on_pods > 0 || role->declared)
        role->size = MAX((on_pods > 0 ? on_pods : role_size(role->declared)) - bystanders, 0);
    else
        role->size = role->name ? (workload ? role->live : -1) : size_of_all_roles(builder);
    int succeeded = succeeded_pods(builder, role);
    role->owed = workload && workload->object.kind == &job_kind ? owed_by(workload, succeeded)
                                                                : MAX(role->size, 0) - succeeded;
}

static void start_when_quiet(const struct gang_builder *builder, int64_t period)
{
    builder->gang->quiet_period = MAX(builder->gang->quiet_period, period);
}

/* The stock scheduler would run these pods, so an object that never comes must not stop them. */
static void do_without(const struct gang_builder *builder, const char *kind, const char *name)
{
    struct arena *arena = builder->context->arena;
    start_when_quiet(builder, QUIET_FOR_OBJECT);
    gang_note_ignored(
        arena, builder->gang,
        arena_printf(
            arena,
            "its %s %s is not found, so its size, minimum and topology are not read from there",
            kind, name));
}

/* The minimum of a PodGroup of any make, or 0. */
static int group_minimum(const struct gang_builder *builder)
{
    const struct workload *workload = builder->workload;
    const struct pod *first = builder->first->pod;
    int count = workload && builder->row->counts_all_pods ? workload->min_available : 0;
    bool one_group = first->group != NULL;
    for (size_t i = 0; one_group && i < builder->live_count; i++)
        one_group = builder->live[i]->pod->group &&
                    text_equal(builder->live[i]->pod->group->key, first->group->key);
    const struct role *group =
        one_group ? pod_native_group(builder->context->store, first).role : NULL;
    if (one_group && !group)
        do_without(builder, first->group->in_workload ? "Workload" : "PodGroup",
                   first->group->object);
    /* Of a workload with roles, the group may be that of just the first Job to have pods. */
    if (group && (builder->first->membership.group || builder->gang->role_count == 1))
        count = MAX(count, group->replicas);
    return count;
}

/* Gives whether the pods that exist can stand for the size. */
static bool size_is_open(struct gang_builder *builder)
{
    const struct workload_row *row = builder->row;
    const char *missing = row && row->kinds[0] && !builder->workload ? row->kinds[0]->name : NULL;
    if (builder->minimum || builder->first->membership.group) {
        start_when_quiet(builder, builder->context->policy->placement.settle);
        return true;
    }
    if (missing && row->always_a_gang) {
        do_without(builder, missing, builder->first->membership.workload);
        return true;
    }
    if (builder->bound < builder->live_count && missing)
        builder_wait(builder, "its size is not known, as its %s %s is not found", missing,
                     builder->first->membership.workload);
    else if (builder->bound < builder->live_count)
        builder_wait(builder, "its size is not known; set %s on its pods",
                     row && row->size_key ? row->size_key : KEY_GANG_SIZE);
    return false;
}

void builder_find_size(struct gang_builder *builder)
{
    struct gang *gang = builder->gang;
    const struct workload *workload = builder->workload;
    struct role_builder *last = &builder->roles[gang->role_count - 1];
    int size = 0;
    for (const struct role_builder *role = builder->roles; role <= last; role++)
        size = size < 0 || role->size < 0 ? -1 : MIN(size + role->size, MOST_REPLICAS);
    builder->workload_size = size;
    builder->group_minimum = group_minimum(builder);
    builder->minimum =
        builder->group_minimum ? MAX(builder->group_minimum - builder->bystanders, 1) : 0;
    if (builder->first->pod->constraints->affinity.count &&
        pod_setting(builder->first->pod, KEY_DISAGGREGATED_SLICE))
        start_when_quiet(builder, QUIET_FOR_PEERS);

    /*
     * A given size or a group may take in the pods of other workloads, which this one knows nothing
     * of.
     */
    int given = builder->spec.values[SPEC_SIZE];
    bool open = given <= 0 && size < 0 && size_is_open(builder);
    int full = given > 0  ? given
               : open     ? MAX((int)builder->live_count - MIN(last->owed, 0), builder->minimum)
               : size < 0 ? -1
                          : MAX(size, builder->minimum);
    builder->full_size = full;
    bool ending = workload && (workload->object.deleting || workload->stopped) && full == size;
    int others = 0;
    for (struct role_builder *role = builder->roles; role <= last; role++) {
        int own = role < last || full < 0 ? MAX(role->size, role->size < 0 ? role->live : 0)
                                          : MAX(full - others, 0);
        role->owed += own - MAX(role->size, 0);
        role->size = own;
        others += own;
        /* Such pods are deleted one by one, and no work must be stopped for the last few. */
        if (ending || role->owed < role->live)
            start_when_quiet(builder, QUIET_FOR_DELETIONS);
        role->owed = MAX(ending ? 0 : role->owed, role->live);
        gang->size += (size_t)role->owed;
    }
}

static int stated_minimum(const struct gang_builder *builder)
{
    const struct workload *workload = builder->workload;
    int minimum = MAX(builder->spec.values[SPEC_MIN_SIZE], builder->minimum);
    if (minimum <= 0 && builder->rollout == ROLLOUT_OF_RUNNING)
        return (int)builder->bound + 1;
    if (minimum > 0 || !workload)
        return MAX(minimum, 0);
    int others = workload_size(workload) - builder->workload_size;
    return MAX(workload->min_replicas,
               workload->min_available ? MAX(workload->min_available - others, 1) : 0);
}

/* Whole replicas of several hosts, and whole segments, start together. */
static int unit_of(const struct gang_builder *builder, const struct role_builder *role)
{
    int replica = builder->row && builder->row->replica_key ? MAX(role->hosts, 1) : 1;
    int segment = MAX(role->spec.values[SPEC_SEGMENT_SIZE], 1);
    int64_t unit = replica;
    while (unit % segment && unit < role->size)
        unit += replica;
    return builder->whole_segments ? MAX(role->size, 1) : (int)MIN(unit, MOST_REPLICAS);
}

void builder_find_minimum(struct gang_builder *builder)
{
    struct gang *gang = builder->gang;
    int minimum = stated_minimum(builder);
    int least = 0;
    bool is_elastic = minimum && minimum < builder->full_size;
    for (size_t i = 0; i < gang->role_count; i++) {
        const struct role_builder *role = &builder->roles[i];
        int spare = role->declared ? role->declared->spare_replicas * role->hosts : 0;
        is_elastic |= spare > 0;
        gang->roles[i].unit = unit_of(builder, role);
        /*
         * A minimum for the whole still takes some of each role, as no role is there for nothing.
         */
        gang->roles[i].least = MIN(minimum ? gang->roles[i].unit : role->size - spare, role->owed);
        least += gang->roles[i].least;
    }
    size_t min_size = (size_t)MAX(MAX(minimum, least), 1);
    gang->min_size =
        (minimum || least < builder->full_size) && min_size < gang->size ? min_size : 0;
    gang->elastic_size = is_elastic ? (size_t)MAX(builder->full_size, 0) : 0;
    if (gang->min_size && gang->member_count < gang->size)
        start_when_quiet(builder, QUIET_FOR_MEMBERS);
}
