/*
 * Passes a denial on to the workload whose controller was refused, as few controllers do. It has a
 * thread of its own, so no verdict waits for it. Thread-safe.
 */
#pragma once

#include "admit/request.h"
#include "kube/client/client.h"

struct denial_events;

struct denial_events *denial_events_start(struct kube *kube);
void denial_events_stop(struct denial_events *events); /* accepts NULL */

/* It keeps nothing of the request, and may drop it: the controller will be refused again. */
void denial_events_add(struct denial_events *events, const struct admission_request *request,
                       const char *denial);
