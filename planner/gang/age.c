#include "planner/gang/age.h"

#include "base/clock.h"
#include "policy/policy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

static const char *sign(struct arena *arena, const struct ticket_key *key,
                        const struct workload *workload, int64_t time)
{
    return signature_of(
        arena, key, arena_printf(arena, "queued-since:%" PRId64 ":%s", time, workload->object.uid));
}

const char *queued_since_note(struct arena *arena, const struct ticket_key *key,
                              const struct workload *workload, int64_t time)
{
    return arena_printf(arena, "%s %s", time_format(time).text, sign(arena, key, workload, time));
}

bool queued_since_is_false(struct arena *arena, const struct ticket_key *key,
                           const struct workload *workload)
{
    const struct suspension *notes = &workload->suspension;
    return notes->signature &&
           !starts_with_signed(notes->signature, sign(arena, key, workload, notes->queued_since));
}

bool server_removes_false_notes(const struct placement_policy *policy)
{
    return policy->requeue && !policy->shadow;
}

/* NEVER unless the pod's workload has a note that is believed. */
static int64_t noted_time(const struct membership_context *context, const struct ticket_key *key,
                          const struct pod *pod)
{
    struct membership membership;
    membership_read(context->policy, pod, &membership);
    const struct workload *workload = workload_to_suspend(
        context->store, membership_workload(context->store, &membership, pod), pod);
    bool believed = workload && workload->suspension.signature &&
                    (key ? !queued_since_is_false(context->arena, key, workload)
                         : server_removes_false_notes(&context->policy->placement));
    return believed ? MAX(workload->suspension.queued_since, workload->object.created) : NEVER;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* A pod that was made after the gang started replaces one that was there. */
static int64_t first_start(const struct gang *gang)
{
    int64_t start = NEVER;
    EACH (member, gang) {
        const struct pod *pod = member->pod;
        if (member->bound)
            start = MIN(start, MAX(pod->started, pod->object.created));
    }
    return start;
}

void gang_date(struct gang *gang, const struct membership_context *context,
               const struct ticket_key *key)
{
    int64_t *times = xcalloc(gang->member_count, sizeof *times);
    size_t count = 0;
    int64_t start = first_start(gang);
    int64_t noted = NEVER;
    bool requeued = true;
    const struct pod *previous = NULL;
    EACH (member, gang) {
        const struct pod *pod = member->pod;
        if (member->placeholder || pod->object.created > start)
            continue;
        if (!pod->controller.uid)
            noted = NEVER;
        else if (!previous || !text_equal(pod->controller.uid, previous->controller.uid))
            noted = noted_time(context, key, pod);
        previous = pod;
        requeued &= noted < pod->object.created;
        times[count++] = MIN(noted, pod->object.created);
    }
    qsort(times, count, sizeof *times, compare_times);
    size_t minimum = MIN(gang->min_size ? gang->min_size : gang->size, count);
    gang->created = minimum ? times[minimum - 1] : 0;
    free(times);
    /* One that has run was ahead of those of its second that still wait. */
    if (requeued)
        gang->arrival = 0;
}
