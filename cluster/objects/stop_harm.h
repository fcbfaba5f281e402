/* What it does to a workload when its pods are stopped, in each of the two ways. */
#pragma once

#include "cluster/objects/object.h"

enum harm {
    HARM_NONE,
    HARM_BY_OTHER_CODE, /* it fails only if its program answers the signal with a code of its own */
    HARM_COUNTED,       /* against backoffLimit */
    HARM_FATAL,         /* it fails, or loses its work */
};

struct stop_harm {
    enum harm suspension; /* fatal too where it cannot be suspended */
    enum harm eviction;
};

struct stop_harm job_stop_harm(const cJSON *job_spec);
/* What is left of its backoffLimit. 0 with a limit for each index, whose use it does not show. */
int64_t job_spare_failures(const cJSON *job);
/* For a kind that has a suspend field. A TrainJob comes to no harm but that of its JobSet. */
struct stop_harm workload_stop_harm(const struct kind *kind, const cJSON *spec);

struct stop_harm worse_harm(struct stop_harm a, struct stop_harm b);

/* Where both ways do harm it is evicted, as Kubernetes would do. */
static inline bool is_better_suspended(struct stop_harm harm)
{
    return harm.suspension < HARM_COUNTED && harm.suspension <= harm.eviction;
}
