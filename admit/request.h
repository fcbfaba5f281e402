/* An AdmissionReview as it comes in. It borrows from the JSON tree. */
#pragma once

#include "base/format/json.h"

struct admission_request {
    const char *api_version; /* to answer in */
    const char *uid;         /* NULL if the body is too broken to be answered */
    const char *operation;
    const char *kind;
    const char *subresource; /* NULL for none, as are the next two */
    const char *name;
    const char *user;
    const cJSON *user_info;
    const char *namespace;
    bool dry_run;
    const cJSON *object; /* NULL unless it is a creation or an update */
    const cJSON *old;    /* NULL unless it is an update */
};

bool request_parse(struct arena *arena, const char *body, size_t length,
                   struct admission_request *request, struct error *error);

/*
 * Whether there is nothing to judge: a deletion, or an update of only status, finalizers,
 * scheduling gates and topogate's own annotations.
 */
bool request_is_harmless(const struct admission_request *request);

/* The entries of a ResourceClaim's status.reservedFor that name a pod, and are new. */
struct consumers {
    const cJSON **items;
    size_t count;
};

struct consumers claim_new_pods(struct arena *arena, const struct admission_request *request);

/* Whether a Binding must be refused if its pod cannot be read. */
bool binding_needs_pod(const cJSON *binding);
/* The pod with the Binding's labels and annotations. The caller passes it to cJSON_Delete. */
cJSON *binding_apply(const cJSON *binding, const cJSON *pod);
