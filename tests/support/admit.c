#include "tests/support/admit.h"

#include "base/yaml.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void add_evidence(struct trial *trial, const struct kinds *kinds, const cJSON *json)
{
    for (size_t i = 0; i < kinds->count; i++) {
        if (!kind_describes(kinds->items[i], json))
            continue;
        struct error error;
        const struct object *object = object_read(kinds->items[i], json, "manifest", &error);
        if (!object)
            fail_msg("%s", error.text);
        evidence_apply(trial->evidence, &(struct change){CHANGE_PUT, kinds->items[i], object});
        object_release(object);
    }
}

static struct manifest read_all(struct trial *trial, const struct kinds *kinds, const char *text)
{
    struct documents documents = {0};
    struct error error;
    if (!yaml_parse(&trial->arena, "manifest", text, strlen(text), &documents, &error))
        fail_msg("%s", error.text);
    struct manifest found = {0};
    for (size_t i = 0; i < documents.count; i++) {
        const cJSON *json = documents.items[i];
        const char *namespace = json_string_at(json, "metadata.namespace");
        struct manifest manifest = {.json = json,
                                    .kind = json_string_at(json, "kind"),
                                    .namespace = namespace ? namespace : "default"};
        if (!manifest_read(&trial->arena, trial->loaded, "manifest", &manifest, &error))
            fail_msg("%s", error.text);
        if (manifest.pod_count)
            found = manifest;
        add_evidence(trial, kinds, json);
    }
    assert_true(found.pod_count > 0);
    return found;
}

void trial_run(struct trial *trial)
{
    struct error error;
    trial->loaded = trial->policy
                        ? policy_parse("policy", trial->policy, strlen(trial->policy), &error)
                        : policy_load(&(struct strings){0}, &error);
    if (!trial->loaded)
        fail_msg("%s", error.text);
    trial->evidence = evidence_new();
    struct kinds kinds = judge_kinds(&trial->arena, trial->loaded);
    for (size_t i = 0; i < kinds.count; i++)
        if (kinds.items[i] != trial->unlisted)
            evidence_apply(trial->evidence,
                           &(struct change){CHANGE_LIST_END, kinds.items[i], NULL});

    struct manifest manifest = read_all(trial, &kinds, trial->manifest);
    struct manifest old = trial->old ? read_all(trial, &kinds, trial->old) : manifest;
    trial->dossier = (struct dossier){.arena = &trial->arena, .evidence = trial->evidence};
    struct review review = {.arena = &trial->arena,
                            .policy = trial->loaded,
                            .dossier = &trial->dossier,
                            .images = trial->images,
                            .now = trial->now};
    trial->verdict = judge(&review, &manifest, trial->old ? &old : NULL);
}

void trial_free(struct trial *trial)
{
    evidence_free(trial->evidence);
    policy_release(trial->loaded);
    arena_free(&trial->arena);
}

const char *trial_findings(struct trial *trial, enum action action)
{
    struct strings found = {0};
    for (size_t i = 0; i < trial->verdict.findings.count; i++) {
        const struct finding *finding = &trial->verdict.findings.items[i];
        if (finding->action == action)
            *ARENA_PUSH(&trial->arena, found.items, found.count) =
                arena_printf(&trial->arena, "%s %s", rule_names[finding->rule], finding->field);
    }
    return strings_join(&trial->arena, &found, "; ");
}

const char *trial_message(const struct trial *trial, enum rule rule)
{
    for (size_t i = 0; i < trial->verdict.findings.count; i++)
        if (trial->verdict.findings.items[i].rule == rule)
            return trial->verdict.findings.items[i].message;
    return "";
}
