#include "cluster/objects/stop_harm.h"

#include "cluster/objects/workload.h"

#include <sys/param.h>

enum {
    USUAL_BACKOFF_LIMIT = 6,
    EXIT_BY_SIGKILL = 137,
    EXIT_BY_SIGTERM = 143
};

static bool matches_exit_code(const cJSON *requirement, int code)
{
    bool listed = false;
    JSON_EACH (value, json_get(requirement, "values"))
        listed |= cJSON_IsNumber(value) && value->valuedouble == code;
    return requirement && listed == text_equal(json_string_at(requirement, "operator"), "In");
}

static bool matches_disruption(const cJSON *patterns)
{
    JSON_EACH (pattern, patterns) {
        const char *status = json_string_at(pattern, "status");
        if (text_equal(json_string_at(pattern, "type"), "DisruptionTarget") &&
            (!status || text_equal(status, "True")))
            return true;
    }
    return false;
}

/*
 * The first rule that matches decides. Only an evicted pod has DisruptionTarget. A suspended Job
 * counts none of its pods, but still tries its FailJob rules on them.
 */
static enum harm harm_of_exit(const cJSON *job_spec, bool evicted, int code)
{
    enum harm harm = HARM_NONE;
    JSON_EACH (rule, json_at(job_spec, "podFailurePolicy.rules")) {
        const char *action = json_string_at(rule, "action");
        const cJSON *codes = json_get(rule, "onExitCodes");
        bool fails = text_equal(action, "FailJob") || (evicted && text_equal(action, "FailIndex"));
        if (matches_exit_code(codes, code) ||
            (evicted && matches_disruption(json_get(rule, "onPodConditions")))) {
            if (fails)
                return HARM_FATAL;
            if (text_equal(action, "Ignore"))
                return harm;
            break;
        }
        if (fails && codes)
            harm = HARM_BY_OTHER_CODE;
    }
    return evicted ? HARM_COUNTED : harm;
}

struct stop_harm worse_harm(struct stop_harm a, struct stop_harm b)
{
    return (struct stop_harm){MAX(a.suspension, b.suspension), MAX(a.eviction, b.eviction)};
}

struct stop_harm job_stop_harm(const cJSON *job_spec)
{
    return worse_harm((struct stop_harm){harm_of_exit(job_spec, false, EXIT_BY_SIGTERM),
                                         harm_of_exit(job_spec, true, EXIT_BY_SIGTERM)},
                      (struct stop_harm){harm_of_exit(job_spec, false, EXIT_BY_SIGKILL),
                                         harm_of_exit(job_spec, true, EXIT_BY_SIGKILL)});
}

static int64_t count_at(const cJSON *job, const char *path, int64_t otherwise)
{
    double count = cJSON_GetNumberValue(json_at(job, path));
    return count >= 0 && count <= INT32_MAX ? (int64_t)count : otherwise;
}

int64_t job_spare_failures(const cJSON *job)
{
    if (json_at(job, "spec.backoffLimitPerIndex"))
        return 0;
    return count_at(job, "spec.backoffLimit", USUAL_BACKOFF_LIMIT) -
           count_at(job, "status.failed", 0) -
           cJSON_GetArraySize(json_at(job, "status.uncountedTerminatedPods.failed"));
}

/*
 * KubeRay suspends only a job whose cluster it would delete at the end. Nothing would submit an
 * interactive one's work to the new cluster.
 */
static bool ray_job_resumes(const cJSON *spec)
{
    return cJSON_IsTrue(json_get(spec, "shutdownAfterJobFinishes")) &&
           !text_equal(json_string_at(spec, "submissionMode"), "InteractiveMode");
}

struct stop_harm workload_stop_harm(const struct kind *kind, const cJSON *spec)
{
    if (kind == &job_kind)
        return job_stop_harm(spec);
    if (kind == &outer_ray_job_kind)
        return (struct stop_harm){ray_job_resumes(spec) ? HARM_NONE : HARM_FATAL, HARM_FATAL};
    if (is_kubeflow_job(kind))
        return (struct stop_harm){HARM_NONE, HARM_FATAL};
    struct stop_harm harm = {HARM_NONE, HARM_NONE};
    JSON_EACH (job, json_get(spec, "replicatedJobs"))
        harm = worse_harm(harm, job_stop_harm(json_at(job, "template.spec")));
    return harm;
}
