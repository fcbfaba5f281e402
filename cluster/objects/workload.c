#include "cluster/objects/workload.h"

#include "cluster/fields/well_known.h"
#include "cluster/objects/foreign_requests.h"
#include "cluster/objects/workload_form.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

const char *const workload_keys[] = {KEY_GANG_MIN_SIZE, KEY_GANG_REQUIRED_LEVEL, KEY_RUN_TIME,
                                     KEY_PATIENCE, NULL};

int workload_role(const struct workload *workload, const char *name)
{
    for (size_t i = 0; name && i < workload->role_count; i++)
        if (workload->roles[i].name && strcasecmp(workload->roles[i].name, name) == 0)
            return (int)i;
    return -1;
}

const char *workload_setting(const struct workload *workload, const char *key)
{
    const char *value = workload ? labels_get(&workload->annotations, key) : NULL;
    return value || !workload ? value : labels_get(&workload->labels, key);
}

int role_size(const struct role *role)
{
    return (int)MIN((int64_t)role->replicas * role->hosts, MOST_REPLICAS);
}

int workload_size(const struct workload *workload)
{
    int size = 0;
    for (size_t i = 0; i < workload->role_count; i++)
        size += role_size(&workload->roles[i]);
    return size;
}

int read_count(struct reader *reader, const cJSON *object, const char *key, int fallback)
{
    int64_t count = read_int(reader, object, key, 0, INT32_MAX, fallback);
    return (int)MIN(count, MOST_REPLICAS);
}

void workload_add_role(struct reader *reader, struct workload *workload, struct role role,
                       const cJSON *template)
{
    if (workload->role_count == MOST_ROLES) {
        reader_fail(reader, template, "a workload may have at most %d sorts of pod", MOST_ROLES);
        return;
    }
    if (workload->keeps_templates && json_at(as_object(reader, template), "spec.containers"))
        role.template = pod_read_template(reader, template, workload->object.namespace);
    *ARENA_PUSH(reader->arena, workload->roles, workload->role_count) = role;
}

static void read_plain(struct reader *reader, const cJSON *json, struct workload *workload)
{
    const struct workload_form *form = workload->object.kind->context;
    const cJSON *count = json_at(json, form->count_path);
    /* A holder of that one value, so that it is read, and refused, as any member is. */
    const cJSON holder = {.type = cJSON_Object, .child = (cJSON *)count};
    int replicas = count ? read_count(reader, &holder, count->string, 1) : 1;
    workload_add_role(reader, workload, (struct role){.replicas = replicas, .hosts = 1},
                      form->template_path ? json_at(json, form->template_path) : NULL);
}

int pods_at_once(struct reader *reader, const cJSON *job_spec)
{
    int parallelism = read_count(reader, job_spec, "parallelism", 1);
    int completions = read_count(reader, job_spec, "completions", parallelism);
    return MIN(parallelism, completions);
}

/* Such as "1,3-5". */
static int count_indexes(const char *list)
{
    int64_t count = 0;
    for (char *end = NULL; list && *list; list = *end == ',' ? end + 1 : NULL) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        count += (int64_t)MIN(last - first + 1, MOST_REPLICAS);
    }
    return (int)MIN(count, MOST_REPLICAS);
}

static void read_job(struct reader *reader, const cJSON *json, struct workload *workload)
{
    const cJSON *spec = read_object(reader, json, "spec");
    const cJSON *status = read_object(reader, json, "status");
    workload_add_role(reader, workload,
                      (struct role){.replicas = 1, .hosts = pods_at_once(reader, spec)},
                      json_get(spec, "template"));
    workload->indexed = text_equal(json_string_at(spec, "completionMode"), "Indexed");
    workload->succeeded = read_count(reader, status, "succeeded", 0) +
                          cJSON_GetArraySize(json_at(status, "uncountedTerminatedPods.succeeded"));
    workload->completions = read_count(reader, spec, "completions", -1);
    int given_up = count_indexes(json_string_at(status, "failedIndexes"));
    if (workload->completions > 0)
        workload->completions -= MIN(workload->completions, given_up);

    /* Without completions it is a work queue, which the first success closes. */
    workload->stopped = workload->completions < 0 && workload->succeeded;
    JSON_EACH (condition, read_array(reader, status, "conditions")) {
        const char *type = json_string_at(condition, "type");
        if (!text_equal(json_string_at(condition, "status"), "True"))
            continue;
        workload->stopped |= !text_equal(type, "Suspended");
        workload->failed |= words_contain(WORDS("FailureTarget", "Failed"), type);
    }
}

static void read_cron_job(struct reader *reader, const cJSON *json, struct workload *workload)
{
    read_job(reader, read_object(reader, read_object(reader, json, "spec"), "jobTemplate"),
             workload);
}

static void read_stateful_set(struct reader *reader, const cJSON *json, struct workload *workload)
{
    const cJSON *spec = read_object(reader, json, "spec");
    read_plain(reader, json, workload);
    workload->roles[0].first_index =
        read_count(reader, read_object(reader, spec, "ordinals"), "start", 0);
    workload->ordered = !text_equal(json_string_at(spec, "podManagementPolicy"), "Parallel");
    workload->controller_uid = owner_read(reader, json_get(json, "metadata")).uid;
}

static bool is_setting(const char *key, const char *value)
{
    (void)value;
    return words_contain(workload_keys, key);
}

/* A Job's, a CronJob's, that of Kubeflow's kinds, or the latest of a JobSet's if all have one. */
static const cJSON *find_deadline(const cJSON *spec)
{
    for (const char *const *path = WORDS("activeDeadlineSeconds", "runPolicy.activeDeadlineSeconds",
                                         "jobTemplate.spec.activeDeadlineSeconds");
         *path; path++)
        if (json_at(spec, *path))
            return json_at(spec, *path);
    const cJSON *latest = NULL;
    JSON_EACH (job, json_get(spec, "replicatedJobs")) {
        const cJSON *deadline = json_at(job, "template.spec.activeDeadlineSeconds");
        if (!deadline)
            return NULL;
        latest = latest && latest->valuedouble > deadline->valuedouble ? latest : deadline;
    }
    return latest;
}

static void read_with(struct reader *reader, struct workload *workload, bool keeps_templates)
{
    const struct workload_form *form = workload->object.kind->context;
    workload->run_time = run_time_read(json_get(reader->root, "metadata"),
                                       find_deadline(json_get(reader->root, "spec")));
    workload->copies = 1;
    workload->completions = -1;
    workload->indexed = true;
    workload->keeps_templates = keeps_templates;
    workload->suspension = suspension_read(reader, workload->object.kind);
    const cJSON *metadata = read_object(reader, reader->root, "metadata");
    workload->annotations = labels_read_some(reader, metadata, "annotations", is_setting);
    workload->labels = labels_read_some(reader, metadata, "labels", is_setting);
    workload->ignored = foreign_requests_of(reader->arena, reader->root);
    (form->read ? form->read : read_plain)(reader, reader->root, workload);
}

void workload_read(struct reader *reader, const cJSON *json, struct object *object)
{
    (void)json;
    const struct workload_form *form = object->kind->context;
    read_with(reader, (struct workload *)object, form->keeps_templates);
}

void workload_read_whole(struct reader *reader, struct workload *workload)
{
    read_with(reader, workload, true);
}

#define REPLICAS .count_path = "spec.replicas", .template_path = "spec.template"

WORKLOAD_KIND(job_kind, "batch/v1", "Job", "jobs", .read = read_job);
WORKLOAD_KIND(cron_job_kind, "batch/v1", "CronJob", "cronjobs", .read = read_cron_job);
WORKLOAD_KIND(deployment_kind, "apps/v1", "Deployment", "deployments", REPLICAS);
WORKLOAD_KIND(replica_set_kind, "apps/v1", "ReplicaSet", "replicasets", REPLICAS);
WORKLOAD_KIND(stateful_set_kind, "apps/v1", "StatefulSet", "statefulsets",
              .read = read_stateful_set, REPLICAS);

struct described {
    struct kind kind;
    struct workload_form form;
    struct described *next;
};

static bool describes(const struct described *known, const struct kind *names,
                      const struct workload_form *form)
{
    return text_equal(known->kind.api_version, names->api_version) &&
           text_equal(known->kind.name, names->name) &&
           text_equal(known->kind.plural, names->plural) &&
           text_equal(known->form.count_path, form->count_path) &&
           text_equal(known->form.template_path, form->template_path);
}

/* Watches and stored objects point at a kind for longer than the policy that named it lives. */
const struct kind *workload_kind_for(const struct kind *names, const struct workload_form *form)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct arena arena;
    static struct described *all;
    pthread_mutex_lock(&lock);
    struct described *known = all;
    while (known && !describes(known, names, form))
        known = known->next;
    if (!known) {
        known = ARENA_NEW(&arena, struct described, 1);
        known->form.count_path = arena_strdup(&arena, form->count_path);
        known->form.template_path = arena_strdup(&arena, form->template_path);
        known->kind = job_kind;
        known->kind.api_version = arena_strdup(&arena, names->api_version);
        known->kind.name = arena_strdup(&arena, names->name);
        known->kind.plural = arena_strdup(&arena, names->plural);
        known->kind.context = &known->form;
        known->next = all;
        all = known;
    }
    pthread_mutex_unlock(&lock);
    return &known->kind;
}
