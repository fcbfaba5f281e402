/*
 * Each domain gets a table of its options: for an amount of members, the least cost of holding at
 * least that many. Costs add up and compare like spans, so a domain's table is a knapsack over its
 * children's. Two things keep it small. A table holds only options that no other beats in both
 * amount and cost. And the count of children comes first in a cost, so the best option uses no more
 * children than the largest ones would need, which rules out most children and most amounts.
 */
#include "score/least_span.h"

#include <stdlib.h>
#include <sys/param.h>

/* Below the span, a cost has three fields for ties. */
enum {
    IDLE_SHIFT = 30,
    PENALTY_SHIFT = 50,
    TIE_BITS = 77,
    COST_BITS = 127,
};

/* A domain that has offers. Above the segments' tier, amounts count segments. */
struct branch {
    int id;
    int tier;
    int capacity;
    int free_gpus;
    int idle_nodes;
    bool held;
    struct offer *offer; /* for a node */
    struct branch *children;
    int child_count;
    struct option *options; /* by amount, and so by cost */
    int option_count;
};

struct option {
    span_cost cost;
    int amount;
    int opened;               /* children in it that the gang did not hold */
    const struct pick *picks; /* the last first */
};

/* One child's part in an option. */
struct pick {
    const struct branch *child;
    const struct pick *inner;
    const struct pick *rest;
    int before; /* what `rest` holds */
};

/* The cheapest way found so far to reach an amount, while a child is being added. */
struct candidate {
    span_cost cost;
    const struct option *from; /* NULL if there is none */
    const struct option *with; /* NULL if the child is left out */
};

struct solver {
    const struct fleet *fleet;
    const struct span_request *request;
    struct arena arena;
    span_cost unit[MAX_LEVELS + 1]; /* the cost of one more domain in each tier */
    int lost_tie_bits;
    struct branch *unused[MAX_LEVELS + 1];
    struct candidate *candidates;
    struct option *tables[2];
};

static int bits_for(int value)
{
    return value ? 32 - __builtin_clz((unsigned)value) : 0;
}

static void lay_out_costs(struct solver *solver)
{
    int shift = COST_BITS;
    for (int tier = 0; tier < solver->fleet->tier_count; tier++) {
        shift -= bits_for(MIN(solver->request->members, solver->fleet->tiers[tier].count));
        solver->unit[tier] = (span_cost)1 << shift;
    }
    solver->lost_tie_bits = MAX(0, TIE_BITS - shift);
}

/* How many members one unit of a tier's amounts is. */
static int members_in_unit(const struct solver *solver, int tier)
{
    const struct span_request *request = solver->request;
    return request->segment_size && tier <= request->segment_tier ? request->segment_size : 1;
}

static int units_in_unit(const struct solver *solver, int tier)
{
    const struct span_request *request = solver->request;
    return request->segment_size && tier == request->segment_tier ? request->segment_size : 1;
}

/* What it costs to put `amount` into a domain, apart from what it costs inside. */
static span_cost own_cost(const struct solver *solver, const struct branch *branch, int amount)
{
    if (branch->tier < 0)
        return 0;
    const struct fleet *fleet = solver->fleet;
    const struct span_request *request = solver->request;
    int64_t before = branch->free_gpus;
    int64_t taken = (int64_t)amount * members_in_unit(solver, branch->tier) * request->gpus_each;
    int64_t after = MAX(0, before - taken);
    /* Squares favour few large gaps over many small ones; the divisor evens out the tiers. */
    int64_t shrinkage = before * before - after * after;
    span_cost tie =
        (uint64_t)(shrinkage * 64 * fleet->tiers[branch->tier].count / fleet->site_count);
    if (taken && branch->idle_nodes == fleet->domains[branch->id].count)
        tie += (span_cost)before << IDLE_SHIFT;
    int penalty = branch->offer ? branch->offer->penalty : 0;
    if (request->familiar && !request->familiar[branch->id])
        penalty += MOST_PENALTY;
    tie += (span_cost)penalty << PENALTY_SHIFT;
    return (tie >> solver->lost_tie_bits) + (branch->held ? 0 : solver->unit[branch->tier]);
}

/* Builds a branch from the offers that start at `next` and lie in its domain; gives their end. */
static struct offer *grow(struct solver *solver, struct branch *branch, struct offer *next,
                          const struct offer *end)
{
    const struct fleet *fleet = solver->fleet;
    int64_t capacity = 0;
    branch->held = solver->request->held && solver->request->held[branch->id];
    if (branch->tier == fleet->tier_count - 1) {
        branch->offer = next++;
        branch->offer->taken = 0;
        branch->free_gpus = branch->offer->free_gpus;
        branch->idle_nodes = branch->offer->idle;
        capacity = branch->offer->slots;
    } else {
        const struct domain *domain = &fleet->domains[branch->id];
        int tier = branch->tier + 1;
        branch->children = solver->unused[tier];
        while (next < end && next->position < domain->first + domain->count) {
            struct branch *child = solver->unused[tier]++;
            *child = (struct branch){.id = fleet->sites[next->position].path[tier], .tier = tier};
            next = grow(solver, child, next, end);
            branch->child_count++;
            branch->free_gpus += child->free_gpus;
            branch->idle_nodes += child->idle_nodes;
            capacity += child->capacity;
        }
    }
    branch->capacity = (int)MIN(capacity / units_in_unit(solver, branch->tier),
                                solver->request->members / members_in_unit(solver, branch->tier));
    return next;
}

/* Held children, then the largest. Equals are ordered so that one tends to beat the next. */
static int compare_children(const void *left, const void *right)
{
    const struct branch *a = left;
    const struct branch *b = right;
    if (a->held != b->held)
        return b->held - a->held;
    if (a->capacity != b->capacity)
        return b->capacity - a->capacity;
    if (a->offer && a->offer->penalty != b->offer->penalty)
        return a->offer->penalty - b->offer->penalty;
    if (a->free_gpus != b->free_gpus)
        return a->free_gpus - b->free_gpus;
    return a->id - b->id;
}

static void sort_children(struct branch *branch)
{
    int sorted = 1;
    while (sorted < branch->child_count &&
           compare_children(&branch->children[sorted - 1], &branch->children[sorted]) < 0)
        sorted++;
    if (sorted < branch->child_count)
        qsort(branch->children, (size_t)branch->child_count, sizeof *branch->children,
              compare_children);
}

/* Whether `a` can stand in for `b` in every option, at no more cost. */
static bool beats(const struct branch *a, const struct branch *b)
{
    int at = 0;
    for (int i = 0; i < b->option_count; i++) {
        while (at < a->option_count && a->options[at].amount < b->options[i].amount)
            at++;
        if (at == a->option_count || a->options[at].cost > b->options[i].cost)
            return false;
    }
    return true;
}

/* One domain's knapsack, for amounts from `least` to `most`. */
struct knapsack {
    int least, most;
    int openings; /* children, beside the held ones, that `most` needs */
    int held_count;
    const struct branch **children; /* those that may take part */
    int *sums;                      /* of their capacities, up to each */
    int count;
};

static void tabulate(struct solver *solver, struct branch *branch, int least, int most);

static void choose_children(struct solver *solver, struct branch *branch, struct knapsack *sack)
{
    struct branch *children = branch->children;
    int leading = 0;
    int total = 0;
    for (; leading < branch->child_count && (children[leading].held || total < sack->most);
         leading++) {
        total += children[leading].capacity;
        sack->held_count += children[leading].held && children[leading].capacity;
        sack->openings += !children[leading].held;
    }

    int beaten_by = 0;
    for (int i = 0; i < branch->child_count && (i < leading || sack->openings); i++) {
        struct branch *child = &children[i];
        int others = total - children[MIN(i, leading - 1)].capacity;
        int least = MAX(1, sack->least - others);
        if (child->capacity < least)
            continue;
        tabulate(solver, child, least, MIN(child->capacity, sack->most));
        beaten_by = i && !child[-1].held && beats(&child[-1], child) ? beaten_by + 1 : 0;
        if (!child->held && beaten_by >= sack->openings)
            continue;
        sack->children[sack->count] = child;
        sack->sums[sack->count + 1] = sack->sums[sack->count] + child->capacity;
        sack->count++;
    }
}

/* The least amount from which the children from `next` on can still fill the knapsack. */
static int least_viable(const struct knapsack *sack, int next, int opened)
{
    int end = MIN(sack->count, MAX(next, sack->held_count) + sack->openings - opened);
    return sack->least - (sack->sums[end] - sack->sums[next]);
}

static void consider(struct candidate *candidate, span_cost cost, const struct option *from,
                     const struct option *with)
{
    if (!candidate->from || cost < candidate->cost)
        *candidate = (struct candidate){cost, from, with};
}

static void combine(struct candidate *candidates, const struct knapsack *sack, int index,
                    const struct option *from)
{
    const struct branch *child = sack->children[index];
    int opened = from->opened + !child->held;
    if (opened > sack->openings)
        return;
    int viable = least_viable(sack, index + 1, opened);
    for (int i = child->option_count;
         i-- > 0 && from->amount + child->options[i].amount >= viable;) {
        const struct option *with = &child->options[i];
        consider(&candidates[MIN(sack->most, from->amount + with->amount)], from->cost + with->cost,
                 from, with);
    }
}

/* Tables are built from their end: this writes one that ends at `end`, and gives its start. */
static struct option *add_child(struct solver *solver, const struct knapsack *sack, int index,
                                const struct option *table, int count, struct option *end)
{
    const struct branch *child = sack->children[index];
    struct candidate *candidates = solver->candidates;
    /* On a tie the earlier children keep more, so the last domain gets the odd ranks. */
    for (int i = count; i-- > 0;)
        if (table[i].amount >= least_viable(sack, index + 1, table[i].opened))
            consider(&candidates[table[i].amount], table[i].cost, &table[i], NULL);
    for (int i = count; i-- > 0;)
        combine(candidates, sack, index, &table[i]);

    struct option *start = end;
    int top = MIN(sack->most, table[count - 1].amount + child->capacity);
    for (int amount = top; amount >= table[0].amount; amount--) {
        struct candidate best = candidates[amount];
        candidates[amount].from = NULL;
        if (!best.from || (start < end && best.cost >= start->cost))
            continue;
        *--start = *best.from;
        if (!best.with)
            continue;
        struct pick *pick = ARENA_NEW(&solver->arena, struct pick, 1);
        *pick = (struct pick){child, best.with->picks, best.from->picks, best.from->amount};
        *start = (struct option){best.cost, amount, best.from->opened + !child->held, pick};
    }
    return start;
}

static void keep_options(struct solver *solver, struct branch *branch, const struct option *table,
                         int count)
{
    int units = units_in_unit(solver, branch->tier);
    branch->options = ARENA_NEW(&solver->arena, struct option, (size_t)count);
    for (int i = 0, last = 0; i < count; i++) {
        struct option option = table[i];
        option.amount /= units;
        if (option.amount == last)
            continue;
        last = option.amount;
        option.cost += own_cost(solver, branch, option.amount);
        branch->options[branch->option_count++] = option;
    }
}

/* Gives a branch its options for amounts from `least` to `most`, which it can hold. */
static void tabulate(struct solver *solver, struct branch *branch, int least, int most)
{
    int units = units_in_unit(solver, branch->tier);
    if (branch->offer) {
        keep_options(solver, branch, &(struct option){.amount = most * units}, 1);
        return;
    }
    struct knapsack sack = {
        .least = least * units,
        .most = most * units,
        .children = ARENA_NEW(&solver->arena, const struct branch *, (size_t)branch->child_count),
        .sums = ARENA_NEW(&solver->arena, int, (size_t)branch->child_count + 1),
    };
    sort_children(branch);
    choose_children(solver, branch, &sack);

    const struct option nothing = {0};
    const struct option *table = &nothing;
    int count = 1;
    for (int i = 0; i < sack.count; i++) {
        struct option *end = solver->tables[i % 2] + solver->request->members + 1;
        table = add_child(solver, &sack, i, table, count, end);
        count = (int)(end - table);
    }
    keep_options(solver, branch, table, count);
}

static void fill(const struct solver *solver, const struct branch *branch, const struct pick *picks,
                 int amount)
{
    amount *= units_in_unit(solver, branch->tier);
    if (branch->offer)
        branch->offer->taken = amount;
    for (const struct pick *pick = picks; pick; pick = pick->rest) {
        int part = MAX(0, amount - pick->before);
        fill(solver, pick->child, pick->inner, part);
        amount -= part;
    }
}

bool least_span(const struct fleet *fleet, const struct span_request *request,
                const struct offers *offers, span_cost *cost)
{
    if (request->members > MOST_MEMBERS || !offers->count)
        return false;
    struct solver solver = {.fleet = fleet, .request = request};
    lay_out_costs(&solver);
    for (int tier = 0; tier < fleet->tier_count; tier++)
        solver.unused[tier] = ARENA_NEW(&solver.arena, struct branch,
                                        (size_t)MIN(offers->count, fleet->tiers[tier].count));
    struct branch root = {.tier = -1};
    grow(&solver, &root, offers->items, offers->items + offers->count);

    int wanted = request->members / members_in_unit(&solver, root.tier);
    bool fits = root.capacity == wanted;
    if (fits) {
        size_t amounts = (size_t)request->members + 1;
        solver.candidates = ARENA_NEW(&solver.arena, struct candidate, amounts);
        solver.tables[0] = ARENA_NEW(&solver.arena, struct option, amounts);
        solver.tables[1] = ARENA_NEW(&solver.arena, struct option, amounts);
        tabulate(&solver, &root, wanted, wanted);
        fill(&solver, &root, root.options[0].picks, wanted);
        *cost = root.options[0].cost;
    }
    arena_free(&solver.arena);
    return fits;
}
