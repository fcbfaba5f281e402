/* The cluster objects that checks may consult. The caller does any locking. */
#pragma once

#include "cluster/cluster.h"

struct listers;

struct listers *listers_new(void);
void listers_free(struct listers *listers);
void listers_apply(struct listers *listers, const struct watch_event *event);
const struct store *listers_store(const struct listers *listers);
/* Forgets the other kinds, which will no longer be kept current. */
void listers_keep_only(struct listers *listers, const struct kinds *kinds);

/*
 * The process may read this kind only in these namespaces, and one object at a time. Elsewhere a
 * lookup finds nothing. Call it before any lookup; the strings are not copied.
 */
void lookups_confine(const struct kind *kind, struct strings namespaces);
/* A NULL namespace stands for all, as in a watch. */
bool lookups_may_read(const struct kind *kind, const char *namespace);

enum {
    MAX_LOOKUPS = 128 /* a review may make more, but they are answered from the watch alone */
};

/* One object, or with no `name` all of a kind in a namespace. */
struct lookup {
    const struct kind *kind;
    const char *namespace; /* "" outside namespaces */
    const char *name;

    bool recent;      /* asked for since the last lookups_settle */
    bool maybe_stale; /* it found nothing, or a denial rests on it: the watch may be behind */
    bool asked;
    bool answered; /* the API server's `answer` takes the place of the watch's */
    struct objects answer;
};

/* What one review has asked of the evidence. Zero it, then set the first two fields. */
struct lookups {
    struct arena *arena;
    const struct listers *listers;
    struct lookup *items;
    size_t count;
    const struct kind *unread; /* one that was asked for, and neither listed nor answered */
    const struct object *reserved_claim; /* one that the request gives to the pod, or NULL */
};

/* What these give is borrowed until the evidence changes. */
const void *lookups_get(struct lookups *lookups, const struct kind *kind, const char *namespace,
                        const char *name);
/* From the watch alone, for what may well not exist and is not worth asking the API server. */
const void *lookups_peek(const struct lookups *lookups, const struct kind *kind,
                         const char *namespace, const char *name);
struct objects lookups_list(struct lookups *lookups, const struct kind *kind,
                            const char *namespace);
/*
 * Ends a check's turn: with `maybe_stale`, marks as maybe stale all that it asked for. Gives and
 * clears `unread`.
 */
const struct kind *lookups_settle(struct lookups *lookups, bool maybe_stale);
