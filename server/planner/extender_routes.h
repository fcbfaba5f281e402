/* The scheduler's routes. Their context is the planner. */
#pragma once

#include "server/http/handler.h"

route_handler route_filter;
route_handler route_prioritize;
route_handler route_preempt;

/* For an extender that is asked about every pod: one with no part of a GPU may go anywhere. */
route_handler route_filter_gpu_pods, route_preempt_gpu_pods;
