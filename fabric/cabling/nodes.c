/* The fabric's hosts against the cluster's Nodes. */
#include "base/string_map.h"
#include "cluster/fields/well_known.h"
#include "fabric/cabling/cabling.h"

#include <ctype.h>

/* "gpu-1" of "gpu-1.example.com"; NULL if there is no domain to drop. */
static const char *without_domain(struct arena *arena, const char *name)
{
    const char *dot = strchr(name, '.');
    return dot && !isdigit((unsigned char)dot[1]) ? arena_strndup(arena, name, (size_t)(dot - name))
                                                  : NULL;
}

struct directory {
    struct names *by_name;
    struct names *by_host_name; /* the label kubernetes.io/hostname */
    struct names *by_short_name;
};

static struct name look_up(struct arena *arena, const struct directory *nodes, const char *host)
{
    host = text_lower(arena, host);
    struct name ways[] = {
        names_get(nodes->by_name, host),
        names_get(nodes->by_host_name, host),
        names_get(nodes->by_short_name, host),
        names_get(nodes->by_name, without_domain(arena, host)),
    };
    size_t way = 0;
    while (way + 1 < COUNT(ways) && ways[way].count == 0)
        way++;
    return ways[way];
}

void cabling_match_nodes(struct cabling *cabling, const struct cabling_input *input)
{
    struct arena *arena = cabling->arena;
    struct directory nodes = {0};
    for (size_t i = 0; i < input->node_count; i++) {
        void *node = (void *)input->nodes[i];
        const char *name = input->nodes[i]->object.name;
        const char *host_name = labels_get(&input->nodes[i]->labels, "kubernetes.io/hostname");
        const char *short_name = without_domain(arena, name);
        names_add(&nodes.by_name, arena, name, node);
        if (host_name)
            names_add(&nodes.by_host_name, arena, text_lower(arena, host_name), node);
        if (short_name)
            names_add(&nodes.by_short_name, arena, short_name, node);
    }

    struct names *claims = NULL;
    for (size_t i = 0; i < cabling->host_count; i++) {
        const struct node *node = look_up(arena, &nodes, cabling->hosts[i]->name).value;
        if (node)
            names_add(&claims, arena, node->object.name, NULL);
    }
    for (size_t i = 0; i < cabling->host_count; i++) {
        struct ib_host *host = cabling->hosts[i];
        struct name found = look_up(arena, &nodes, host->name);
        const struct node *node = found.value;
        if (node && (found.count > 1 || names_get(claims, node->object.name).count > 1))
            cabling_fault(cabling, "duplicate-name",
                          "the host %s and the Node %s are not each other's only match, so no "
                          "label is written",
                          host->name, node->object.name);
        else
            host->node = node;
    }
}

static void check_label(struct cabling *cabling, struct ib_host *host, const struct level *level,
                        const char *cabled)
{
    const char *labelled = level ? level_value(level, &host->node->labels) : NULL;
    if (labelled && !text_equal(labelled, cabled))
        cabling_blame(cabling,
                      cabling_fault(cabling, "label-mismatch",
                                    "%s is labelled %s=%s, but is cabled to the %s %s",
                                    host->node->object.name, level->label, labelled, level->name,
                                    cabled),
                      host, CONDITION_OK);
}

static const char *rack_path(struct arena *arena, const char *block, const char *rack)
{
    return rack ? arena_printf(arena, "%s/%s", block ? block : "", rack) : NULL;
}

/* A Node that an earlier run labelled for one of these racks, and that no adapter now names. */
static void add_missing_host(struct cabling *cabling, const struct node *node, struct rack *rack)
{
    struct ib_host *host = ARENA_NEW(cabling->arena, struct ib_host, 1);
    *host = (struct ib_host){.name = node->object.name, .rack = rack, .node = node};
    *ARENA_PUSH(cabling->arena, cabling->hosts, cabling->host_count) = host;
    struct fault *fault =
        cabling_fault(cabling, "missing-host", "%s of rack %s is not on the fabric%s", host->name,
                      rack->name, rack->unnamed_adapters ? ", or its adapters have no name" : "");
    cabling_blame(cabling, fault, host, rack->unnamed_adapters ? CONDITION_OK : CONDITION_FAILED);
}

/* Whether any host could be this node, as one with an ambiguous name could. */
static bool is_on_fabric(struct arena *arena, struct names *seen, const struct node *node)
{
    return names_get(seen, node->object.name).count ||
           names_get(seen, without_domain(arena, node->object.name)).count ||
           names_get(seen, text_lower(arena, labels_get(&node->labels, "kubernetes.io/hostname")))
               .count;
}

void cabling_check_nodes(struct cabling *cabling, const struct cabling_input *input)
{
    struct arena *arena = cabling->arena;
    struct names *seen = NULL;
    for (size_t i = 0; i < cabling->host_count; i++) {
        struct ib_host *host = cabling->hosts[i];
        const char *name = text_lower(arena, host->name);
        names_add(&seen, arena, name, NULL);
        names_add(&seen, arena, without_domain(arena, name) ? without_domain(arena, name) : name,
                  NULL);
        if (host->node && host->rack) {
            check_label(cabling, host, input->block_level, host->rack->block->name);
            check_label(cabling, host, input->rack_level, host->rack->name);
        }
    }

    struct names *racks = NULL;
    for (size_t i = 0; i < cabling->rack_count; i++) {
        struct rack *rack = cabling->racks[i];
        const char *block = input->block_level ? rack->block->name : NULL;
        names_add(&racks, arena, rack_path(arena, block, rack->name), rack);
    }
    for (size_t i = 0; i < input->node_count; i++) {
        const struct node *node = input->nodes[i];
        const char *block =
            input->block_level ? level_value(input->block_level, &node->labels) : NULL;
        struct rack *rack =
            names_get(racks, rack_path(arena, block, level_value(input->rack_level, &node->labels)))
                .value;
        if (rack && labels_get(&node->labels, KEY_FABRIC_HEALTH) &&
            !is_on_fabric(arena, seen, node))
            add_missing_host(cabling, node, rack);
    }
}
