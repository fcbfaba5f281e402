#include "server/planner/pdb.h"

/* By the Eviction API's rules. */
static bool counts(const struct pdb *pdb, const struct evictee *victim)
{
    bool spares_unready =
        pdb->always_allows_unready || (pdb->desired > 0 && pdb->healthy >= pdb->desired);
    return !victim->pending && (victim->ready || !spares_unready) &&
           selector_matches(&pdb->selector, &victim->labels);
}

void pdbs_refuse(struct arena *arena, const struct pdbs *pdbs, const char *namespace,
                 const struct eviction *eviction, struct strings *refused)
{
    for (size_t i = 0; i < pdbs->count; i++) {
        const struct pdb *pdb = &pdbs->items[i];
        int64_t left = pdb->allowed;
        for (size_t j = 0; j < eviction->victim_count; j++) {
            const struct evictee *victim = &eviction->victims[j];
            if (text_equal(victim->pod.namespace, namespace) && counts(pdb, victim) && --left < 0)
                *ARENA_PUSH(arena, refused->items, refused->count) = victim->pod.uid;
        }
    }
}
