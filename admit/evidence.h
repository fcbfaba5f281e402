/* The cluster objects that checks may consult. The caller does any locking. */
#pragma once

#include "cluster/object.h"

struct objects {
    const struct object **items;
    size_t count;
};

struct evidence;

struct evidence *evidence_new(void);
void evidence_free(struct evidence *evidence);
void evidence_apply(struct evidence *evidence, const struct change *change);
/* Forgets the other kinds, which will no longer be kept current. */
void evidence_keep_only(struct evidence *evidence, const struct kinds *kinds);

/* One object, or with no `name` all of a kind in a namespace. */
struct lookup {
    const struct kind *kind;
    const char *namespace; /* "" outside namespaces */
    const char *name;

    bool doubted;  /* it found nothing, or a denial rests on it: the watch may be behind */
    bool answered; /* the API server was asked, and `answer` takes the place of the watch's */
    struct objects answer;
};

/* What one review has asked of the evidence. Zero it, then set the first two fields. */
struct dossier {
    struct arena *arena;
    const struct evidence *evidence;
    struct lookup *lookups;
    size_t lookup_count;
    size_t *trail; /* indexes into `lookups`, one for each time of asking */
    size_t trail_count;
};

/* What these give is borrowed until the evidence changes. */
const void *dossier_get(struct dossier *dossier, const struct kind *kind, const char *namespace,
                        const char *name);
struct objects dossier_list(struct dossier *dossier, const struct kind *kind,
                            const char *namespace);
/* Doubts all that was asked since `trail_count` was `mark`. */
void dossier_doubt_since(struct dossier *dossier, size_t mark);
