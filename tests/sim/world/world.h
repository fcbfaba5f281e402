/*
 * Two real replicas on a virtual clock, and a fake of all that is around them: the API server, the
 * scheduler, the controllers and the kubelets. A scene reads like this:
 *
 *     struct world *world = world_open("preemption: true");
 *     FLEET(world, .racks = 1, .nodes = 2);
 *     SUBMIT(world, "low", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
 *     SUBMIT(world, "high", .size = 2, .priority = 100);
 *     world_run(world, MINUTE);
 *     assert_string_equal(world_stopped(world), "evict low-0, evict low-1");
 *     assert_string_equal(world_nodes_of(world, "high"), "b1-r1-n1 b1-r1-n2");
 *     world_close(world);
 *
 * api.h puts raw objects, fleet.h nodes and controllers.h workloads; server.h crashes a replica or
 * holds its watches back; inspect.h reads the result. Objects are in the namespace "ns" unless they
 * name another. Bad YAML, and a name that is not found, fail the test.
 */
#pragma once

#include "tests/sim/world/autoscaler.h"
#include "tests/sim/world/controllers.h"
#include "tests/sim/world/fleet.h"
#include "tests/sim/world/inspect.h"
#include "tests/sim/world/kubelet.h"
#include "tests/sim/world/scheduler.h"
#include "tests/sim/world/server.h"
#include "tests/support/cache.h"

enum {
    SERVERS = 2
};

/* A zeroed one has none. */
struct faults {
    int failed_write_percent;
    int lost_reply_percent; /* of the commits that succeed */
    int64_t write_delay;    /* with the next, the most: each is drawn */
    int64_t binding_delay;
};

/* Each may be NULL, and may change what it is shown. */
struct hooks {
    void (*deciding)(struct world *world, struct server *server, struct round *round);
    void (*decided)(struct world *world, struct server *server, struct round *round);
    void (*filtered)(struct world *world, const struct extender_args *args,
                     struct filtered *filtered);
    void (*stopping)(struct world *world, const struct eviction *eviction);
};

struct world {
    struct arena arena; /* lasts as long as the world, and a scene may use it */
    const struct policy *policy;
    int64_t now;         /* monotonic, as the first replica reads it */
    int64_t wall_offset; /* change it to step the wall clock */
    int64_t next_wake;
    int64_t reloaded_at; /* by a seed; a write of the old policy may still be on its way */
    unsigned short dice[3];
    unsigned extras;          /* that a seed draws */
    const char *rest_of_spec; /* of a seed's policy, beside its placement */

    struct api api;
    struct server servers[SERVERS];
    struct lease lease;
    struct scheduler scheduler;
    struct autoscaler autoscaler;
    struct sim_workload **workloads;
    size_t workload_count;
    bool controllers_paused;
    bool kubelets_paused;
    bool uses_dra;
    struct faults faults;

    const struct actions *actions; /* of the latest step that was accepted, until the next */
    struct arena actions_arena;
    struct event *events; /* all that have reached the API server */
    size_t event_count;
    struct strings stopped; /* as world_stopped gives them */

    struct hooks tampering; /* runs before the checks */
    struct hooks checks;
    struct invariants *invariants;
    FILE *story; /* if set, what happens is written here; SIM_STORY=1 sets it to stderr */
};

/* `placement` is the inside of the policy's, as in "patience: 1m". The first replica leads. */
struct world *world_open(const char *placement);
/* The same, from the inside of the whole spec. */
struct world *world_open_spec(const char *spec);
void world_close(struct world *world);
void world_set_placement(struct world *world, const char *placement);
void world_set_spec(struct world *world, const char *spec);

/* Everybody acts, but for those that are paused. */
void world_run(struct world *world, int64_t duration);

/*
 * The clock moves on with nobody acting. Then the watches that are not stalled catch up, the leader
 * takes one step, and its writes are made. Gives the step's actions, or NULL if its commit failed.
 * A leader that must pause first, as after such a failure, moves the clock on by that pause.
 */
const struct actions *world_step(struct world *world, int64_t after);

int64_t world_wall(const struct world *world);
/* The wall clock after so long, in whole seconds as Kubernetes stamps it. */
const char *world_stamp(struct world *world, int64_t after);

/* From 0 to `below` - 1, by the world's seed. */
int64_t world_draw(struct world *world, int64_t below);
bool world_chance(struct world *world, int percent);

/* Text that lasts as long as the world. */
#define TEXT(world, ...) arena_printf(&(world)->arena, __VA_ARGS__)

/* For the fakes: gives whether that time has come, and otherwise has them called again at it. */
bool world_await(struct world *world, int64_t time);

void world_tell(struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds a line to the story. The arguments are not evaluated without one. */
#define TELL(world, ...) ((world)->story ? world_tell((world), __VA_ARGS__) : (void)0)

#define RUN_HOOKS(world, name, ...)                                                                \
    do {                                                                                           \
        if ((world)->tampering.name)                                                               \
            (world)->tampering.name((world), __VA_ARGS__);                                         \
        if ((world)->checks.name)                                                                  \
            (world)->checks.name((world), __VA_ARGS__);                                            \
    } while (0)
