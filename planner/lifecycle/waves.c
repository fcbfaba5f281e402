#include "planner/lifecycle/cycle.h"
#include "planner/spread/bind_order.h"

static struct bind_order order_of(struct cycle *cycle, const struct gang *gang)
{
    int *positions = ARENA_NEW(cycle->arena, int, gang->member_count);
    struct spread *spread = spread_new(cycle->arena, cycle_snapshot(cycle), gang, LOAD_BOUND);
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        positions[i] = !member->bound && topology_leaf(spread->topology, member->node)
                           ? member->node->position
                           : -1;
    }
    return (struct bind_order){spread, gang, positions,
                               ARENA_NEW(cycle->arena, int, gang->member_count), 0};
}

bool waves_can_finish(struct cycle *cycle, const struct gang *gang)
{
    size_t planned = 0;
    EACH (member, gang)
        planned += member->node && !member->bound;
    if (!planned || !bind_order_matters(gang))
        return true;
    struct bind_order order = order_of(cycle, gang);
    for (int i = 0; i < (int)gang->member_count; i++)
        if (order.positions[i] >= 0)
            order.members[order.count++] = i;
    return bind_order_find(&order);
}

/* Where some must follow a pod that is yet to be made, it keeps those that can go before. */
static bool find_before_placeholders(struct bind_order *order)
{
    const struct gang *gang = order->gang;
    for (int i = 0; i < (int)gang->member_count; i++)
        if (gang->members[i].placeholder && order->positions[i] >= 0)
            order->members[order->count++] = i;
    int found = bind_order_find(order) ? order->count : 0;
    order->count = 0;
    while (order->count < found && !gang->members[order->members[order->count]].placeholder)
        order->count++;
    return order->count > 0;
}

void waves_put_off(struct cycle *cycle, const struct gang *gang, enum wave *waves)
{
    struct bind_order order = order_of(cycle, gang);
    for (int i = 0; i < (int)gang->member_count; i++)
        if (order.positions[i] >= 0 && waves[i] == WAVE_SENT)
            order.members[order.count++] = i;
    int released = order.count;
    bind_order_count(&order, released, 1);
    struct bind_order rest = {order.spread, gang, order.positions, order.members + released, 0};
    for (int i = 0; i < (int)gang->member_count; i++)
        if (order.positions[i] >= 0 && waves[i] == WAVE_NOW) {
            rest.members[rest.count++] = i;
            waves[i] = WAVE_LATER;
        }
    if (!bind_order_find(&rest) && !find_before_placeholders(&rest))
        return;
    bind_order_count(&order, released, -1);
    order.count += rest.count;
    for (int i = released, end = bind_order_wave(&order, released); i < end; i++)
        waves[order.members[i]] = WAVE_NOW;
}
