/*
 * The order in which the scheduler can bind a gang's members to their nodes. It matters with spread
 * constraints, and where members that ask for different devices share a node.
 */
#pragma once

#include "planner/spread/spread.h"

/* Members that are not bound and that `spread` does not count yet. */
struct bind_order {
    struct spread *spread;
    const struct gang *gang;
    const int *positions; /* by member */
    int *members;
    int count;
};

/* Whether any order could be refused. */
bool bind_order_matters(const struct gang *gang);
/* The same, spread constraints aside. */
bool bind_order_minds_devices(const struct gang *gang);

/* As spread_count, for the first `count` members. */
void bind_order_count(const struct bind_order *order, int count, int sign);
/* Rearranges `members` into an order that works. False if it finds none. */
bool bind_order_find(struct bind_order *order);
/* Whether `members` works as it stands. */
bool bind_order_works(const struct bind_order *order);

/*
 * For an order that works: how many of its first members the scheduler takes in any order, so that
 * they may be released together. At least `released`, which are with the scheduler already.
 */
int bind_order_wave(const struct bind_order *order, int released);
