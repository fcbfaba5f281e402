/* /healthz, /readyz and /metrics. None of them waits for the planner. */
#pragma once

#include "kube/watches.h"
#include "server/http.h"

struct health {
    struct watches *watches; /* NULL without a live cluster */
    bool offline;            /* the cluster came from files */
    atomic_bool filled;      /* once set, a new kind or a lost API server does not unset it */
    atomic_bool stopping;
};

/* Sets `filled` once the caches are. */
void health_update(struct health *health);

/* Their context is the health. */
route_handler health_alive;
route_handler health_ready;
route_handler health_metrics;
