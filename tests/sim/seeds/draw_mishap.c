#include "cluster/fields/well_known.h"
#include "tests/sim/seeds/draw.h"

/* NULL if the one that is drawn has gone. */
static struct record *any_of(struct world *world, const struct records *records)
{
    struct record *record =
        records->count ? records->items[world_draw(world, (int64_t)records->count)] : NULL;
    return record && !record->gone ? record : NULL;
}

static struct server *any_server(struct world *world)
{
    return world_chance(world, 50) ? world->lease.holder
                                   : &world->servers[world_draw(world, SERVERS)];
}

static void befall_a_node(struct world *world)
{
    struct record *node = any_of(world, &world->api.nodes);
    if (!node)
        return;
    int64_t which = world_draw(world, 8);
    if (which < 2) {
        int64_t after = ONE_OF(world, 0, 20 * SECOND, MINUTE, 48 * HOUR);
        world_plan_maintenance(world, node->name, after, ONE_OF(world, 30 * SECOND, 2 * MINUTE));
    } else if (which < 6) {
        world_set_health(world, node->name,
                         node_label(node, KEY_HEALTH) ? NULL
                         : which < 4                  ? "degraded"
                                                      : "failed");
    } else if (which < 7) {
        world_set_reachable(world, node->name, !node_is_reachable(node));
    } else {
        world_remove(world, node);
    }
}

static void befall_a_kubelet(struct world *world)
{
    const struct record *node = any_of(world, &world->api.nodes);
    if (!node || world->uses_dra)
        return;
    int64_t which = world_draw(world, 3);
    if (which == 0)
        world_restart_kubelet(world, node->name, ONE_OF(world, 3 * SECOND, 20 * SECOND, MINUTE));
    else if (which == 1 && node_gpus(node) > 1)
        world_set_healthy_gpus(world, node->name, node_gpus(node) - 1);
    else
        START_RULE(world, .node = node->name, .fault = REJECTS);
}

static void befall_a_pod(struct world *world)
{
    struct sim_pod *pod = (struct sim_pod *)any_of(world, &world->api.pods);
    if (pod && world_chance(world, 30)) {
        TELL(world, "%s will hang when it terminates", pod->record.name);
        pod->hangs = true;
    } else if (pod && pod_is_active(pod)) {
        world_delete_pod(world, pod);
    }
}

static void befall_a_workload(struct world *world)
{
    const struct sim_workload *workload =
        world->workloads[world_draw(world, (int64_t)world->workload_count)];
    const struct workload_spec *spec = &workload->spec;
    int64_t which = world_draw(world, 4);
    if (workload->ended)
        return;
    if (which == 0) {
        int most_terminating = (int)world_draw(world, 2);
        TELL(world, "a budget lets %d pods of %s terminate", most_terminating, spec->name);
        world_set_budget(world, spec->name, most_terminating);
    } else if (which == 1 && spec->kind == JOB && !spec->lone && !spec->native &&
               !spec->segment_size && spec->size < 4 && !workload_is_suspended(workload)) {
        world_scale(world, spec->name, spec->size + 1);
    } else if (which < 3 && spec->kind == LEADER_WORKER_SET) {
        world_roll_out(world, spec->name, (int)ONE_OF(world, spec->size, 2, 3));
    } else if (which < 3 && spec->kind == REPLICA_SET && !spec->lone) {
        world_roll_out(world, spec->name, spec->size);
    } else {
        world_delete_workload(world, spec->name);
    }
}

/* On a node, or in the workload that is submitted next. */
static void befall_a_start(struct world *world)
{
    const struct record *node = world_chance(world, 50) ? any_of(world, &world->api.nodes) : NULL;
    struct start_rule rule = {
        .node = node ? node->name : NULL,
        .workload = node ? NULL : TEXT(world, "%c", (char)('a' + world->workload_count))};
    rule.fault = (enum start_fault)ONE_OF(world, STARTS, node ? REJECTS : PULL_FAILS, PULL_FAILS,
                                          HANGS, INIT_CRASHES);
    rule.pulls_for = ONE_OF(world, 0, 0, 3 * SECOND, 30 * SECOND);
    rule.inits_for = ONE_OF(world, 0, 0, 40 * SECOND);
    world_set_start_rule(world, rule);
}

static void befall_the_lease(struct world *world)
{
    if (world_chance(world, 50)) {
        world_change_leader(world, ONE_OF(world, 0, 500, 2 * SECOND));
        return;
    }
    struct server *server = any_server(world);
    int64_t down_for = ONE_OF(world, 0, 2 * SECOND, 20 * SECOND);
    world_crash(world, server, down_for, ONE_OF(world, 0, SECOND, 15 * SECOND));
}

static void befall_a_watch(struct world *world)
{
    static const char *const names[WATCHES] = {"pods", "nodes", "the Secret", "devices",
                                               "workloads"};
    struct server *server = any_server(world);
    int64_t which = ONE_OF(world, WATCHED_PODS, WATCHED_PODS, WATCHED_SECRET, WATCHED_SECRET,
                           WATCHED_NODES, WATCHED_DEVICES, WATCHED_WORKLOADS);
    struct watch *watch = &server->watches[which];
    int64_t time = ONE_OF(world, 100, 900, 3 * SECOND);
    bool lags = world_chance(world, 50);
    if (lags) {
        watch->lag = time;
    } else {
        watch->stalled_until = world->now + (time *= 4);
        watch->must_list = watch->must_list || world_chance(world, 50);
    }
    TELL(world, "replica %d's watch of %s %s %d ms", server->index, names[which],
         lags ? "lags by" : "stalls for", (int)time);
}

static void befall_the_control_plane(struct world *world)
{
    if (world_chance(world, 70)) {
        world->scheduler.paused = !world->scheduler.paused;
        TELL(world, "the scheduler is %s", world->scheduler.paused ? "down" : "back");
    } else if (world->api.secret) {
        world_remove(world, world->api.secret);
    }
}

/* As kubectl does, or as a node is replaced under its name. */
static void drain_a_node(struct world *world)
{
    struct record *node = any_of(world, &world->api.nodes);
    int64_t which = world_draw(world, 4);
    if (!node || world->uses_dra)
        return;
    if (which == 0) {
        int place[3] = {1, (int)ONE_OF(world, 1, 2), (int)ONE_OF(world, 1, 2, 3)};
        const char *name = TEXT(world, "b%d-r%d-n%d", place[0], place[1], place[2]);
        if (world_find(world, &node_kind, name))
            return;
        TELL(world, "%s joins", name);
        draw_node(world, place[0], place[1], place[2]);
        return;
    }
    bool cordons = !node_of(node)->cordoned;
    TELL(world, "%s is %s", node->name,
         !cordons    ? "uncordoned"
         : which > 1 ? "drained"
                     : "cordoned");
    world_patch(world, node, "spec: {unschedulable: %s}", cordons ? "true" : "false");
    EACH_POD (pod, world)
        if (cordons && which > 1 && pod_is_active(pod) &&
            text_equal(pod_of(pod)->node_name, node->name))
            world_delete_pod(world, pod);
}

static void edit_a_workload(struct world *world)
{
    struct sim_workload *workload =
        world->workloads[world_draw(world, (int64_t)world->workload_count)];
    const struct workload_spec *spec = &workload->spec;
    int64_t which = world_draw(world, 4);
    if (workload->ended)
        return;
    struct sim_pod *pod = workload->slots[world_draw(world, workload->slot_count)].pod;
    bool is_plain = !spec->native && !spec->segment_size && !spec->min_size;
    if (which == 0 && pod_is_active(pod) && pod_of(pod)->node_name && !pod->bound_at)
        world_fail_pod(world, pod);
    else if (which == 1 && is_plain && spec->size > 1 &&
             (spec->kind == JOB || spec->kind == STATEFUL_SET))
        world_scale(world, spec->name, spec->size - 1);
    else if (which == 2 && (spec->kind == JOB || spec->kind == JOB_SET))
        world_suspend(world, spec->name, !workload->suspended_by_user);
    else if (which == 3 && spec->kind == JOB && !spec->native)
        world_submit_again(world, spec->name);
}

static void relabel_a_node(struct world *world)
{
    struct record *node = any_of(world, &world->api.nodes);
    const char *rack = !node || !node_label(node, "rack") ? "r1"
                       : world_chance(world, 50)          ? NULL
                                                          : "r2";
    if (!node)
        return;
    TELL(world, "%s is in the rack %s", node->name, rack ? rack : "that nothing names");
    api_update(world, node, api_with(world, node->json, WORDS("metadata", "labels", "rack"), rack));
}

static void bind_past_topogate(struct world *world)
{
    const struct record *node = any_of(world, &world->api.nodes);
    if (node)
        draw_bound_pod(world, node);
}

void draw_mishap(struct world *world)
{
    const struct {
        enum extra extra;
        void (*befall)(struct world *);
    } extras[] = {{DRAINS, drain_a_node},
                  {USERS_EDITS, edit_a_workload},
                  {POLICY_RELOADS, draw_policy_reload},
                  {LATE_LABELS, relabel_a_node},
                  {OTHER_SCHEDULERS, bind_past_topogate}};
    for (size_t i = 0; i < COUNT(extras); i++)
        if (world->extras & extras[i].extra && world_chance(world, 40)) {
            extras[i].befall(world);
            return;
        }
    static void (*const mishaps[])(struct world *) = {
        befall_a_node,     befall_a_node,     befall_a_node,
        befall_a_pod,      befall_a_pod,      befall_a_pod,
        befall_a_workload, befall_a_workload, befall_a_workload,
        befall_the_lease,  befall_the_lease,  befall_the_lease,
        befall_a_watch,    befall_a_watch,    befall_the_control_plane,
        befall_a_start,    befall_a_start,    befall_a_start,
        befall_a_kubelet,  befall_a_kubelet};
    mishaps[world_draw(world, COUNT(mishaps))](world);
}

void end_all_faults(struct world *world)
{
    TELL(world, "the faults stop");
    world->faults = (struct faults){0};
    world->scheduler.paused = false;
    world->api.start_rule_count = 0;
    for (size_t i = 0; i < world->api.budget_count; i++)
        world->api.budgets[i].most_terminating = INT32_MAX;
    for (struct server *server = world->servers; server < world->servers + SERVERS; server++)
        for (enum watched which = 0; which < WATCHES; which++)
            server->watches[which].lag = 0;
    for (size_t i = 0; i < world->workload_count; i++)
        if (world->workloads[i]->suspended_by_user && !world->workloads[i]->ended)
            world_suspend(world, world->workloads[i]->spec.name, false);
    EACH_POD (pod, world)
        pod->hangs = false;
    EACH_NODE (node, world)
        if (!node_is_reachable(node))
            world_set_reachable(world, node->name, true);
}
