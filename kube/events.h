/* Creating an Event. */
#pragma once

#include "kube/client/client.h"
#include "planner/status/actions.h"

/* `now` is the wall clock's. The call borrows nothing from the event. */
struct kube_call event_call(struct arena *arena, const struct event *event, int64_t now);
