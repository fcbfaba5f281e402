/*
 * Sends a cycle's writes, so that no cycle waits for them. Each priority has a thread, so that none
 * waits for a slow call of another. A write that fails is repeated by a later cycle, if need be.
 */
#pragma once

#include "kube/client/client.h"
#include "planner/status/actions.h"

struct dispatcher;

/*
 * Told, on the dispatcher's thread, of the UIDs of pods that may not be evicted. `blocked` is the
 * gang that they were to go for if a budget is the cause, and else NULL.
 */
typedef void refusal_handler(void *context, const struct strings *pod_uids, const char *blocked);

struct dispatcher *dispatcher_start(struct kube *kube, refusal_handler *on_refusal, void *context);
/* Gives the waiting writes a moment to leave. Accepts NULL. */
void dispatcher_stop(struct dispatcher *dispatcher);

/* Call it once the actions' ledger is stored. It keeps nothing of them. */
void dispatcher_send(struct dispatcher *dispatcher, const struct actions *actions);

/* Forgets what only a leader may write: all but the Events. */
void dispatcher_step_down(struct dispatcher *dispatcher);
