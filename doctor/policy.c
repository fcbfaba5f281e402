/* The installed policy loads, and the webhook is sent all that its gates match. */
#include "admit/webhook_scope.h"
#include "doctor/doctor.h"
#include "kube/installed_policy.h"
#include "server/reload.h"

#define SCOPE_FILE "webhook-reach.json"

static void judge(struct doctor *doctor, const char *origin, const struct webhook_scope *scope)
{
    const struct policy *policy = doctor->policy;
    size_t enforcing = 0;
    for (const struct gate *gate = policy->gates; gate < policy->gates + policy->gate_count;
         gate++) {
        enforcing += gate->mode == ACTION_DENY;
        const char *gap = scope ? webhook_scope_gap(doctor->arena, scope, policy, gate) : NULL;
        if (gap) {
            doctor_fail(doctor,
                        "run `helm upgrade` with the policy; for allPods, also set "
                        "webhook.otherPodsFailurePolicy=Fail",
                        "the gate %s matches pods that the webhook is not sure to be sent: %s",
                        gate->name, gap);
            return;
        }
    }
    doctor_pass(doctor, "%s loads; %zu of its %zu gates enforce, and placement is %s", origin,
                enforcing, policy->gate_count,
                policy->placement.shadow ? "in shadow mode" : "live");
}

static void load_config_map(struct doctor *doctor, const cJSON *data)
{
    struct arena *arena = doctor->arena;
    struct error error;
    struct policy_volume volume;
    bool ready = policy_volume_write(arena, data, &volume, &error);
    doctor->policy = ready ? policy_volume_load(arena, &volume, &error) : NULL;
    if (doctor->policy)
        doctor->policy_digest = files_digest(arena, &doctor->policy->files);
    struct webhook_scope scope;
    bool scoped = json_get(data, SCOPE_FILE) != NULL;
    if (!ready)
        doctor_fail(doctor, "set $TMPDIR to a folder that can be written, or give --policy",
                    "this could not be checked: %s", error.text);
    else if (!doctor->policy ||
             (scoped &&
              !webhook_scope_read(arena, arena_printf(arena, "%s/" SCOPE_FILE, volume.folder),
                                  &scope, &error)))
        doctor_fail(doctor,
                    "run `helm upgrade` with a good policy, on Helm 4 with --force-conflicts; "
                    "until then a replica keeps the last good one, or starts with the release's",
                    "the ConfigMap " POLICY_CONFIG_MAP " does not load: %s",
                    policy_volume_error(&volume, &error));
    else
        judge(doctor, "the ConfigMap " POLICY_CONFIG_MAP, scoped ? &scope : NULL);
    policy_volume_remove(&volume);
}

void doctor_check_policy(struct doctor *doctor)
{
    struct reply reply = {0};
    if (!doctor->policy_paths.count)
        reply = doctor_call(doctor, "GET",
                            doctor_path(doctor, IN_CORE, "configmaps/" POLICY_CONFIG_MAP), NULL);
    doctor->policy_known = !reply.absent;
    if (reply.json) {
        load_config_map(doctor, json_get(reply.json, "data"));
        return;
    }
    struct error error;
    if (reply.problem && !reply.absent)
        doctor_cannot_tell(doctor, reply.problem);
    else if (!(doctor->policy = policy_load(&doctor->policy_paths, &error)))
        doctor_fail(doctor, "correct the file", "%s", error.text);
    else if (doctor->policy_known)
        judge(doctor, "--policy", NULL);
    else
        doctor_pass(doctor,
                    "there is no ConfigMap " POLICY_CONFIG_MAP
                    " in %s, so the built-in policy is assumed; "
                    "give --policy if the server has another",
                    doctor->namespace);
}
