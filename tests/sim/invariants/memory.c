/* What a leader remembers is no reservation, and only a step that is accepted changes it. */
#include "planner/ledger/codec.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/invariants/reservations.h"

#include <stdlib.h>

static const char *all_decided(struct arena *arena, const struct actions *actions)
{
    struct strings said = {0};
    char *ledger = ledger_print(&actions->ledger);
    *ARENA_PUSH(arena, said.items, said.count) = arena_strdup(arena, ledger);
    free(ledger);
    for (size_t i = 0; i < actions->write_count; i++) {
        const struct pod_write *write = &actions->writes[i];
        *ARENA_PUSH(arena, said.items, said.count) =
            arena_printf(arena, "write %d to %s: %s%s", write->type, write->pod.name,
                         or_nothing(write->ticket), or_nothing(write->reason));
    }
    for (size_t i = 0; i < actions->eviction_count; i++)
        eviction_describe(arena, &actions->evictions[i], &said);
    for (size_t i = 0; i < actions->resumption_count; i++)
        *ARENA_PUSH(arena, said.items, said.count) = actions->resumptions[i].workload.name;
    for (size_t i = 0; i < actions->event_count; i++)
        *ARENA_PUSH(arena, said.items, said.count) = actions->events[i].reason;
    return strings_join(arena, &said, "; ");
}

static struct step *decide(struct replica *replica, struct arena *arena, const struct round *round)
{
    return step_decide(replica->state, arena,
                       &(struct step_input){.stored = &round->base->stored, .now = round->now});
}

void discard_a_step(struct world *world, struct server *server, const struct round *round)
{
    struct arena arena = {0};
    struct step *step = decide(&server->replica, &arena, round);
    step_release_cache(server->replica.state, step);
    world->invariants->discarded = arena_strdup(&world->arena, all_decided(&arena, &step->actions));
    arena_free(&arena);
}

void check_discarded(const struct judged_step *step)
{
    const char *first = step->world->invariants->discarded;
    const char *second = all_decided(step->arena, step->actions);
    if (!text_equal(first, second))
        violated(step->world, DISCARDING_CHANGES_NOTHING,
                 "a step decided\n    %s\nand after it was discarded, the next\n    %s", first,
                 second);
}

static void list_into(struct replica *replica, const struct kinds *kinds,
                      const struct planner_cache *from)
{
    /* The pods come last, so that their claims are known. */
    for (size_t i = 0; i <= kinds->count; i++) {
        const struct kind *kind = i < kinds->count ? kinds->items[i] : &pod_kind;
        if (i < kinds->count && kind == &pod_kind)
            continue;
        STORE_EACH (entry, cluster_store(cache_cluster(from)), kind)
            replica_apply(replica, &(struct watch_event){WATCH_PUT, kind, store_object(entry)});
    }
    cache_topology(replica->cache);
}

/* No ledger has a rejection that may be the pod's own fault: a standby has it from its watch. */
static void copy_closures(struct planner_cache *to, const struct planner_cache *from)
{
    struct node_infos nodes = cluster_nodes(cache_cluster(from));
    for (size_t i = 0; i < nodes.count; i++) {
        struct node_info *node = cache_node(to, nodes.items[i]->name);
        struct fault_marks marks = node->marks;
        memcpy(marks.closed_to, nodes.items[i]->marks.closed_to, sizeof marks.closed_to);
        node_set_marks(node, &marks);
    }
    cache_reassess(to);
}

/*
 * Only a leader knows the nodes that were refused, blink or are still being freed, and who has
 * given up or turned down a span.
 */
static bool leader_knows_more(const struct world *world, const struct planner_cache *cache,
                              const struct step *step)
{
    struct node_infos nodes = cluster_nodes(cache_cluster(cache));
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->blinks)
            return true;
    for (size_t i = 0; i < step->gang_count; i++)
        if (step->gangs[i].entering.is_patient || step->gangs[i].life.cause == WAIT_SETTLE ||
            step->gangs[i].life.repair == REPAIR_GIVEN_UP)
            return true;
    return world_event_count(world, "GangReplanned", NULL) ||
           world_event_count(world, "GangGaveUp", NULL);
}

/* But for the assignments of bound pods, which stay for a while and reserve nothing. */
static const char *reservations_in(const struct judged_step *step, const struct ledger *ledger)
{
    struct ledger kept = {0};
    for (size_t i = 0; i < ledger->claim_count; i++)
        /* Claims by waiting are searched for in each step, and ties go to the gang seen first. */
        if (ledger->claims[i].freed || (step->knows_all && step->before->claim_count == 1 &&
                                        !step->before->claims->teams.count))
            *ARENA_PUSH(step->arena, kept.claims, kept.claim_count) = ledger->claims[i];
    for (size_t i = 0; i < ledger->plan_count; i++) {
        const struct plan *plan = &ledger->plans[i];
        struct plan *copy = ARENA_PUSH(step->arena, kept.plans, kept.plan_count);
        copy->gang = plan->gang;
        for (size_t at = 0; at < plan->assignment_count; at++) {
            const struct pod *pod = known_pod(step->cache, plan->assignments[at].pod);
            if (!pod || !pod->node_name)
                *ARENA_PUSH(step->arena, copy->assignments, copy->assignment_count) =
                    plan->assignments[at];
        }
    }
    return ledger_summary(step->arena, &kept);
}

static bool serves_another_gang(const struct judged_step *step)
{
    bool another = false;
    for (size_t i = 0; i < step->after->plan_count; i++)
        another |= !ledger_plan(step->before, step->after->plans[i].gang);
    for (size_t i = 0; i < step->after->claim_count; i++)
        another |= !ledger_claim(step->before, step->after->claims[i].gang);
    return another;
}

static const char *rows_of(struct arena *arena, const struct reservations *table)
{
    struct strings rows = {0};
    for (size_t i = 0; i < table->all.count; i++) {
        const struct reservation *row = table->all.items[i];
        if (!row->lifted && row->kind != RESERVED_BY_NOMINATION && !row->is_unstored)
            *ARENA_PUSH(arena, rows.items, rows.count) =
                arena_printf(arena, "%s of kind %d for %s at %d", row->node->name, row->kind,
                             or_nothing(row->owner), row->priority);
    }
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, text_compare_naturally);
    return strings_join(arena, &rows, "; ");
}

void check_table(const struct judged_step *step, const struct round *round)
{
    const struct reservations *table = round->step->reservations;
    if (!table)
        return;
    const char *own = rows_of(step->arena, table);
    const char *rebuilt =
        rows_of(step->arena, ledger_reservations(step->arena, step->after,
                                                 (struct planner_cache *)step->cache, table->now));
    if (!text_equal(own, rebuilt))
        violated(step->world, LEDGER_IS_ENOUGH, "the step leaves \"%s\", and its ledger \"%s\"",
                 own, rebuilt);
}

/*
 * A new leader may start, hold, claim or stop what the old one put off, as it knows no timers and
 * no refusals. Then it must still honour the stored reservations, and otherwise it must keep them
 * as they are.
 */
void check_new_leader(const struct judged_step *step, const struct round *round)
{
    if (round->call != SECRET_NO_CALL || !(step->before->plan_count + step->before->claim_count))
        return;
    struct replica fresh;
    replica_open(&fresh, step->world->policy, true);
    list_into(&fresh, &step->world->api.kinds, step->cache);
    cache_use_key(fresh.cache, &round->base->stored.key);
    planner_state_reconsider(fresh.state);
    planner_state_review_faults(fresh.state, step->before->faults,
                                &(struct timers){round->now, NEVER});
    copy_closures(fresh.cache, step->cache);
    struct judged_step next = *step;
    next.actions = &decide(&fresh, step->arena, round)->actions;
    next.after = &next.actions->ledger;
    struct admissions admissions = admissions_of(&next);
    check_promises(&next, &admissions);
    check_reserved_room(&next, &admissions);
    const char *old = reservations_in(step, step->before);
    const char *new = reservations_in(step, next.after);
    if (!admissions.count && !next.actions->eviction_count && !serves_another_gang(&next) &&
        same_reserved_nodes(step->before, next.after) &&
        !leader_knows_more(step->world, step->cache, round->step) && !text_equal(old, new))
        violated(step->world, LEDGER_IS_ENOUGH, "the leader has \"%s\", and a new one \"%s\"", old,
                 new);
    replica_close(&fresh);
}
