/*
 * A rack or block keeps the name that its Nodes already carry: selectors refer to it, and the
 * switch that it was named after may since have died. A name is kept if most of the domain's
 * labelled nodes carry it, and most of the nodes that carry it are in the domain.
 */
#include "base/string_map.h"
#include "fabric/cabling/cabling.h"
#include "fabric/common/majority.h"

/* One rack or block, among those whose names must differ. */
struct domain {
    const char **name;
    const char *spare; /* a name that no other can want */
    struct strings votes;
    const char *kept;
};

static void collect_votes(struct arena *arena, const struct rack *rack, const struct level *level,
                          struct strings *votes)
{
    for (size_t i = 0; i < rack->host_count; i++) {
        const struct node *node = rack->hosts[i]->node;
        const char *value = node ? level_value(level, &node->labels) : NULL;
        if (value && *value)
            *ARENA_PUSH(arena, votes->items, votes->count) = value;
    }
}

static void settle(struct arena *arena, struct domain *domains, size_t count)
{
    struct names *carried = NULL;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < domains[i].votes.count; j++)
            names_add(&carried, arena, domains[i].votes.items[j], NULL);

    struct names *taken = NULL;
    for (struct domain *domain = domains; domain < domains + count; domain++) {
        const char *favourite = strings_majority(&domain->votes);
        size_t here = 0;
        for (size_t i = 0; i < domain->votes.count; i++)
            here += text_equal(domain->votes.items[i], favourite);
        if (2 * here > names_get(carried, favourite).count)
            domain->kept = names_add(&taken, arena, favourite, NULL)->text;
    }
    for (struct domain *domain = domains; domain < domains + count; domain++) {
        if (domain->kept)
            *domain->name = domain->kept;
        else if (names_get(taken, *domain->name).count)
            *domain->name = domain->spare;
    }
}

static void settle_racks(struct arena *arena, struct rack *const *racks, size_t count,
                         const struct level *level)
{
    struct domain *domains = ARENA_NEW(arena, struct domain, count);
    for (size_t i = 0; i < count; i++) {
        domains[i].name = &racks[i]->name;
        domains[i].spare = arena_printf(arena, "rack-%s", racks[i]->leaves[0]->device->id + 2);
        collect_votes(arena, racks[i], level, &domains[i].votes);
    }
    settle(arena, domains, count);
}

void cabling_keep_names(struct cabling *cabling, const struct cabling_input *input)
{
    struct arena *arena = cabling->arena;
    if (!input->block_level) {
        settle_racks(arena, cabling->racks, cabling->rack_count, input->rack_level);
        return;
    }
    struct domain *domains = ARENA_NEW(arena, struct domain, cabling->block_count);
    for (size_t i = 0; i < cabling->block_count; i++) {
        struct block *block = cabling->blocks[i];
        domains[i].name = &block->name;
        domains[i].spare =
            arena_printf(arena, "block-%s", block->racks[0]->leaves[0]->device->id + 2);
        for (size_t j = 0; j < block->rack_count; j++)
            collect_votes(arena, block->racks[j], input->block_level, &domains[i].votes);
        /* A domain is named by its whole path, so racks of two blocks may share a name. */
        settle_racks(arena, block->racks, block->rack_count, input->rack_level);
    }
    settle(arena, domains, cabling->block_count);
}
