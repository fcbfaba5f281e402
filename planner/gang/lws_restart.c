/*
 * A LeaderWorkerSet's workers belong to their leader, and are collected after it has gone. So when
 * a group is recreated from the same template, its new leader can exist beside the old workers.
 */
#include "planner/gang/build.h"

static bool is_active(const struct pod *pod)
{
    return !pod->finished && !pod->object.deleting;
}

/* Not so a worker that was orphaned, or that only seems older by another API server's clock. */
static bool will_be_collected(const struct store *store, const struct pod *worker,
                              const struct pod *leader)
{
    const struct workload *set = (const struct workload *)store_get(
        store, &stateful_set_kind, worker->object.namespace, worker->controller.name);
    return !set || set->object.deleting || !text_equal(set->object.uid, worker->controller.uid) ||
           (set->controller_uid && !text_equal(set->controller_uid, leader->object.uid));
}

int64_t lws_restarted_at(const struct store *store, const struct gang_pods *pods)
{
    const struct pod *leader = NULL;
    const struct pod *oldest_worker = NULL;
    for (const struct indexed_pod *at = pods->items; at < pods->items + pods->count; at++) {
        const struct workload_row *row = at->membership.row;
        if (!row || row->kinds[0] != &leader_worker_set_kind ||
            at->membership.origin != pods->items->membership.origin)
            return 0;
        if (!is_active(at->pod) || !at->pod->controller.name ||
            !text_equal(at->pod->controller.kind, stateful_set_kind.name))
            continue;
        if (!at->membership.index)
            leader = at->pod;
        else if (!oldest_worker || pod_is_older(at->pod, oldest_worker))
            oldest_worker = at->pod;
    }
    if (!leader || !oldest_worker || oldest_worker->object.created >= leader->object.created)
        return 0;
    return will_be_collected(store, oldest_worker, leader) ? leader->object.created : 0;
}
