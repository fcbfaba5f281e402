#include "policy/rates.h"

const struct rate_policy *rates_read(struct reader *reader, const cJSON *node,
                                     struct policy *policy)
{
    (void)policy;
    read_known_keys(reader, node,
                    WORDS("nvlinkGBps", "pcieGBps", "railGbps", "rails", "efficiency",
                          "degradedNode", "degradedUplink"));
    struct rate_policy *rates = ARENA_NEW(reader->arena, struct rate_policy, 1);
    rates->nvlink = read_number(reader, node, "nvlinkGBps", 1, 1e6, 450);
    rates->pcie = read_number(reader, node, "pcieGBps", 1, 1e6, 64);
    rates->rail = read_number(reader, node, "railGbps", 1, 1e6, 400) / 8;
    rates->rails = (int)read_int(reader, node, "rails", 1, 1024, 8);
    rates->efficiency = read_number(reader, node, "efficiency", 0.01, 1, 0.9);
    rates->degraded_node = read_number(reader, node, "degradedNode", 0.01, 1, 0.5);
    rates->degraded_uplink = read_number(reader, node, "degradedUplink", 0.01, 1, 0.5);
    return rates;
}
