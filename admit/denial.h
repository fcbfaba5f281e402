/* The Event that tells an admitted workload that what its controller makes of it is denied. */
#pragma once

#include "cluster/objects/pod.h"

#define REASON_PODS_DENIED "GangPodsDenied"

struct denial {
    struct object object;
    struct owner workload;
    const char *message; /* NULL in any other Event, of which nothing else is read */
    int64_t time;
};

extern const struct kind denial_kind;

/* An object's controller. All NULL if it has none, or if the API server would not take this one. */
struct owner controller_of(struct arena *arena, const cJSON *object);
/* Its resource is its kind and an "s", as with every workload that topogate knows. */
struct kind kind_of_owner(struct arena *arena, const struct owner *owner);

/* As in "its JobSet train is denied: ...", with no more lines than a person would read. */
const char *denial_message(struct arena *arena, const char *kind, const char *name,
                           const char *denial);
