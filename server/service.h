/* The whole server: its routes, caches, election and reloads, started and stopped in order. */
#pragma once

#include "cluster/objects/object.h"
#include "kube/leader_election.h"
#include "server/http/connections.h"
#include "server/http/tls.h"

struct service_options {
    const char *listen;
    struct tls_files tls;
    struct strings policy_paths;
    struct strings fallback_policy_paths;
    const char *webhook_scope;            /* may be NULL */
    const char *metrics_token;            /* a file; may be NULL */
    struct strings config_map_namespaces; /* "*" is all */
    struct connection_limits limits;
    struct lease_options lease; /* the duration; the namespace and identity may be NULL */
    int64_t watch_timeout;
    int64_t shutdown_delay;

    /* The cluster is live, or comes from `load_offline`; with neither there is none. */
    struct kube *kube;
    bool (*load_offline)(const void *context, struct kinds kinds, struct event_handler handler,
                         struct error *error);
    const void *context;
};

/* Serves until SIGTERM or SIGINT. False if it cannot start. Call before any thread is made. */
bool service_run(const struct service_options *options, struct error *error);
