/* The search for victims. Its caller adds the candidates, and may give a test of the result. */
#pragma once

#include "planner/victims/victims.h"

struct victim_pod {
    const struct pod *pod;
    struct resources demand;
    int position; /* -1 if its node is gone */
};

/*
 * Sums, of which each decides only where those before are equal: GPUs, GPUs times their
 * victim_loss, pods, and the seconds that those have run.
 */
__extension__ typedef __int128 victim_cost __attribute__((aligned(8))); /* as an arena aligns */
#define NO_SET_COSTS ((victim_cost)1 << 126)

enum victim_loss {
    LOSS_NONE = -1, /* its workload is suspended already, and its controller has yet to delete it */
    LOSS_SURPLUS,   /* the rest of its gang runs on */
    LOSS_WHOLE,
    LOSS_WHOLE_AGAIN, /* it has just been stopped and restarted */
};

struct victim_list {
    struct victim **items;
    size_t count;
};

/* What is stopped together: a gang but for its surplus, a unit of that surplus, or a lone pod. */
struct victim {
    struct victim_pod *pods;
    size_t pod_count;
    const struct gang *gang; /* may be NULL for one pod */
    int64_t priority;
    enum victim_loss loss; /* set before its pods are added */
    victim_cost cost;
    struct victim_list surplus; /* which is gone whenever this is */
    struct victim *minimum;     /* the victim whose surplus this is, or NULL */
    victim_cost whole_cost;     /* with its surplus, so that it sorts as dearer than any of that */
    bool spared;
    bool last_resort; /* it goes only if no set without such victims will do */
    bool repels;      /* by a host port or anti-affinity */
    bool has_ties;    /* by that, affinity or spread, it bears on more than its room */
    bool gone;        /* from the view */
    bool marked;      /* scratch */
};

struct victim_search;

/* Told of a set that makes room, whose victims are gone from the view. It may add the moves. */
typedef bool choice_test(const struct victim_search *search, const struct victim_list *victims,
                         struct victim_choice *choice);

struct victim_search {
    struct snapshot *view; /* its arena is the search's */
    struct place_request request;
    const struct span *widest;
    int tier;                      /* the narrowest of which the gang gets one domain, or -1 */
    const struct pod **shapes;     /* one of each run of alike members, and then NULL */
    struct victim_list candidates; /* in the search: the lowest priority first, then the cheapest */
    struct victim_list *by_node;   /* by position */
    choice_test *accepts;          /* may be NULL */
    int64_t now;                   /* for that */
};

/* The leaving pods are gone from the start. Of the rules it reads `widest` and `awaits_devices`. */
struct victim_search search_open(struct snapshot *snapshot, struct arena *arena,
                                 const struct place_request *request,
                                 const struct victim_rules *rules);
struct victim *search_add_victim(struct victim_search *search, const struct gang *gang);
void search_add_pod(struct victim_search *search, struct victim *victim, const struct pod *pod,
                    const struct node_info *node, struct resources demand);
struct victim_choice search_run(struct victim_search *search);

/*
 * Among the victims that are gone, the cheapest set that leaves room for the gang in one domain of
 * the search's tier; empty if there is none. It counts room only, so the gang may still not fit.
 */
struct victim_list search_cheapest(const struct victim_search *search, bool no_degraded);
