/* The server may do what its policy needs, and one of its replicas plans. */
#include "admit/checks/environment.h"
#include "admit/evaluate.h"
#include "base/clock.h"
#include "doctor/doctor.h"
#include "init/nodes.h"
#include "planner/cache/cache.h"

struct right {
    const char *verb;
    const char *group;
    const char *resource; /* perhaps with "/SUBRESOURCE" */
    bool own_namespace;
    const char *name;
};

struct rights {
    struct right *items;
    size_t count;
};

static void add_watches(struct arena *arena, struct rights *rights, struct kinds kinds)
{
    for (size_t i = 0; i < kinds.count; i++) {
        if (kinds.items[i] == &settings_map_kind) /* only where the values say */
            continue;
        const char *version = kinds.items[i]->api_version;
        const char *group =
            arena_strndup(arena, version, strchr(version, '/') ? strcspn(version, "/") : 0);
        for (const char *const *verb = WORDS("list", "watch"); *verb; verb++)
            *ARENA_PUSH(arena, rights->items, rights->count) =
                (struct right){*verb, group, .resource = kinds.items[i]->plural};
    }
}

static struct rights rights_needed(struct arena *arena, const struct policy *policy)
{
    const struct placement_policy *placement = &policy->placement;
    const struct {
        bool needed;
        struct right right;
    } writes[] = {
        {true, {"patch", "", .resource = "pods"}},
        {true, {"patch", "", .resource = "pods/status"}},
        {true, {"create", "", .resource = "events"}},
        {true, {"create", "authorization.k8s.io", .resource = "subjectaccessreviews"}},
        {true, {"create", "coordination.k8s.io", "leases", true, NULL}},
        {true, {"get", "coordination.k8s.io", "leases", true, "topogate"}},
        {true, {"patch", "coordination.k8s.io", "leases", true, "topogate"}},
        {true, {"create", "", "secrets", true, NULL}},
        {true, {"get", "", "secrets", true, "topogate-plans"}},
        {true, {"list", "", "secrets", true, "topogate-plans"}},
        {true, {"watch", "", "secrets", true, "topogate-plans"}},
        {true, {"patch", "", "secrets", true, "topogate-plans"}},
        {!placement->shadow && (placement->preemption || placement->evict_failed_start ||
                                placement->requeue || placement->consolidate),
         {"create", "", .resource = "pods/eviction"}},
        /* One role holds this and the same for the operators' kinds. */
        {placement->requeue, {"patch", "batch", .resource = "jobs"}},
    };
    struct rights rights = {0};
    add_watches(arena, &rights, kinds_to_watch(arena, policy));
    add_watches(arena, &rights, evaluate_kinds(arena, policy));
    for (size_t i = 0; i < COUNT(writes); i++)
        if (writes[i].needed)
            *ARENA_PUSH(arena, rights.items, rights.count) = writes[i].right;
    return rights;
}

static const char *access_review(const struct doctor *doctor, const char *user, struct right right)
{
    struct arena *arena = doctor->arena;
    const char *groups[] = {"system:authenticated", "system:serviceaccounts",
                            arena_printf(arena, "system:serviceaccounts:%s", doctor->namespace)};
    cJSON *review = cJSON_CreateObject();
    cJSON *spec = cJSON_AddObjectToObject(review, "spec");
    cJSON_AddStringToObject(spec, "user", user);
    cJSON_AddItemToObject(spec, "groups", cJSON_CreateStringArray(groups, COUNT(groups)));
    cJSON *asked = cJSON_AddObjectToObject(spec, "resourceAttributes");
    char *subresource = arena_strdup(arena, right.resource);
    cJSON_AddStringToObject(asked, "verb", right.verb);
    cJSON_AddStringToObject(asked, "group", right.group);
    cJSON_AddStringToObject(asked, "resource", strsep(&subresource, "/"));
    cJSON_AddStringToObject(asked, "subresource", subresource ? subresource : "");
    cJSON_AddStringToObject(asked, "namespace", right.own_namespace ? doctor->namespace : "");
    cJSON_AddStringToObject(asked, "name", right.name ? right.name : "");
    return json_print_into(arena, review);
}

void doctor_check_rights(struct doctor *doctor)
{
    struct arena *arena = doctor->arena;
    struct reply deployment = doctor_call(
        doctor, "GET", doctor_path(doctor, "/apis/apps/v1", "deployments/topogate"), NULL);
    const char *account = json_string_at(deployment.json, "spec.template.spec.serviceAccountName");
    const char *user = arena_printf(arena, "system:serviceaccount:%s:%s", doctor->namespace,
                                    account ? account : "topogate");
    struct rights rights = rights_needed(arena, doctor->policy);
    struct strings lacking = {0};
    for (const struct right *right = rights.items; right < rights.items + rights.count; right++) {
        struct reply reply =
            doctor_call(doctor, "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                        access_review(doctor, user, *right));
        if (!reply.json) {
            doctor_cannot_tell(doctor, reply.problem);
            return;
        }
        if (!cJSON_IsTrue(json_at(reply.json, "status.allowed")))
            *ARENA_PUSH(arena, lacking.items, lacking.count) =
                arena_printf(arena, "%s %s%s%s", right->verb, right->resource,
                             *right->group ? "." : "", right->group);
    }
    strings_sort_unique(&lacking);
    if (lacking.count)
        doctor_fail(doctor,
                    "run `helm upgrade` with the policy, or add the rules in rbac.extraRules",
                    "%s may not %s", user, strings_sample(arena, &lacking));
    else
        doctor_pass(doctor, "%s has every right that the policy needs", user);
}

/* A renewal is waited for, as this machine's clock need not agree with the leader's. */
void doctor_check_leader(struct doctor *doctor)
{
    const char *path = doctor_path(doctor, "/apis/coordination.k8s.io/v1", "leases/topogate");
    const char *fix = arena_printf(doctor->arena,
                                   "see why no replica runs: `kubectl -n %s describe pods` and "
                                   "`kubectl -n %s logs deployment/topogate`",
                                   doctor->namespace, doctor->namespace);
    int64_t deadline = clock_monotonic() + doctor->timeout;
    struct reply first = doctor_call(doctor, "GET", path, NULL);
    struct reply latest = first;
    while ((latest.json || latest.absent) && doctor_pause(deadline)) {
        latest = doctor_call(doctor, "GET", path, NULL);
        const char *holder = json_string_at(latest.json, "spec.holderIdentity");
        if (holder && *holder &&
            !text_equal(json_string_at(latest.json, "spec.renewTime"),
                        json_string_at(first.json, "spec.renewTime"))) {
            doctor_pass(doctor, "%s holds the Lease, and renews it", holder);
            return;
        }
    }
    if (latest.absent)
        doctor_fail(doctor, arena_printf(doctor->arena, "check --namespace, or %s", fix),
                    "there is no Lease topogate in %s, so no server has run there",
                    doctor->namespace);
    else if (latest.problem)
        doctor_cannot_tell(doctor, latest.problem);
    else
        doctor_fail(doctor, fix, "nobody renewed the Lease in %s, so no gang is planned",
                    duration_format(doctor->timeout).text);
}
