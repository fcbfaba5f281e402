/*
 * A domain's table of options, from its children's. Two things keep it small. A table holds only
 * options that no other beats in both amount and cost. And the count of children comes first in a
 * cost, so the best option uses no more children than the largest ones would need, which rules out
 * most children and most amounts.
 */
#include "score/span/solver.h"

#include <stdlib.h>
#include <sys/param.h>

/* Held children, then the largest. Equals are ordered so that one tends to beat the next. */
static int compare_children(const void *left, const void *right)
{
    const struct branch *a = left;
    const struct branch *b = right;
    if (a->held != b->held)
        return b->held - a->held;
    if (a->capacity != b->capacity)
        return b->capacity - a->capacity;
    if (!a->child_count && a->feasible_nodes->penalty != b->feasible_nodes->penalty)
        return a->feasible_nodes->penalty - b->feasible_nodes->penalty;
    if (a->free_gpus != b->free_gpus)
        return a->free_gpus - b->free_gpus;
    return a->id - b->id;
}

void sort_children(struct branch *branch)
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

static bool same_nodes(const struct feasible_node *a, const struct feasible_node *b)
{
    return a->slots == b->slots && a->free_gpus == b->free_gpus && a->idle == b->idle &&
           a->penalty == b->penalty && a->tie == b->tie;
}

/* Whether the two would get the same table. On an even fleet, most domains do. */
static bool are_twins(const struct solver *solver, struct branch *a, struct branch *b)
{
    if (a->capacity != b->capacity || a->free_gpus != b->free_gpus || a->held || b->held ||
        a->child_count != b->child_count || solver->request->previous_domains ||
        own_cost(solver, a, 1) != own_cost(solver, b, 1))
        return false;
    if (!a->feasible_nodes) {
        sort_children(a);
        sort_children(b);
    }
    bool same = a->child_count > 0;
    for (int i = 0; same && i < a->child_count; i++)
        same = a->feasible_nodes ? same_nodes(&a->feasible_nodes[i], &b->feasible_nodes[i])
                                 : are_twins(solver, &a->children[i], &b->children[i]);
    return same;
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

/* False if the bound leaves the child out. */
static bool tabulate_within(struct solver *solver, struct branch *child, const struct bound *bound,
                            struct window amounts)
{
    struct window *windows =
        bound->price ? ARENA_NEW(&solver->arena, struct window, (size_t)child->child_count)
                     : &amounts;
    int count = bound->price ? bound_windows(bound, child, amounts, windows) : 1;
    if (count && !child->complete)
        tabulate(solver, child, windows, count);
    return count;
}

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

    /* The bound needs one count of children for the whole window. */
    struct bound bound = {0};
    if (!children->held && total - children[leading - 1].capacity < sack->least)
        bound = bound_find(solver, branch, (struct window){sack->least, sack->most}, leading);

    int twins = 0;
    int beaten_by = 0;
    const struct branch *previous = NULL;
    for (int i = 0; i < branch->child_count && (i < leading || sack->openings); i++) {
        struct branch *child = &children[i];
        twins = i && !child->feasible_nodes && are_twins(solver, child - 1, child) ? twins + 1 : 0;
        if (twins >= MAX(sack->openings, 1))
            continue;
        int others = total - children[MIN(i, leading - 1)].capacity;
        struct window amounts = {MAX(1, sack->least - others), MIN(child->capacity, sack->most)};
        if (amounts.least > amounts.most || !tabulate_within(solver, child, &bound, amounts))
            continue;
        beaten_by = previous && !previous->held && beats(previous, child) ? beaten_by + 1 : 0;
        previous = child;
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

/* Adds options that hold more than those before, and drops any of those that cost no less. */
static void keep_options(const struct solver *solver, struct branch *branch,
                         const struct option *table, int count)
{
    int units = units_in_unit(solver, branch->tier);
    for (int i = 0, last = 0; i < count; i++) {
        struct option option = table[i];
        if (units > 1)
            option.amount /= units;
        if (option.amount == last)
            continue;
        last = option.amount;
        option.cost += own_cost(solver, branch, option.amount);
        while (branch->option_count &&
               branch->options[branch->option_count - 1].cost >= option.cost)
            branch->option_count--;
        branch->options[branch->option_count++] = option;
    }
}

static void solve_window(struct solver *solver, struct branch *branch, struct window window)
{
    int units = units_in_unit(solver, branch->tier);
    struct knapsack sack = {
        .least = window.least * units,
        .most = window.most * units,
        .children = ARENA_NEW(&solver->arena, const struct branch *, (size_t)branch->child_count),
        .sums = ARENA_NEW(&solver->arena, int, (size_t)branch->child_count + 1),
    };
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

void tabulate(struct solver *solver, struct branch *branch, const struct window *windows, int count)
{
    if (tabulate_directly(solver, branch))
        return;
    if (!branch->children) {
        branch->children = ARENA_NEW(&solver->arena, struct branch, (size_t)branch->child_count);
        for (int i = 0; i < branch->child_count; i++)
            branch->children[i] = node_branch(solver, &branch->feasible_nodes[i]);
    }
    sort_children(branch);
    size_t room = 0;
    for (int i = 0; i < count; i++)
        room += (size_t)(windows[i].most - windows[i].least + 1);
    branch->options = ARENA_NEW(&solver->arena, struct option, room);
    branch->option_count = 0;
    for (int i = 0; i < count; i++)
        solve_window(solver, branch, windows[i]);
    branch->complete = windows->least == 1 && windows->most == branch->capacity;
}
