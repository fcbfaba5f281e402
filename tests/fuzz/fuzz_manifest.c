/* A file for `check`: its evidence, pods and templates. A pod on the host's network is denied. */
#include "tests/fuzz/full_gate.h"

#include "base/yaml.h"

static void add_evidence(struct evidence *evidence, const struct kinds *kinds, const cJSON *json)
{
    for (size_t i = 0; i < kinds->count; i++) {
        struct error error;
        const struct kind *kind = kinds->items[i];
        const struct object *object =
            kind_describes(kind, json) ? object_read(kind, json, "file", &error) : NULL;
        if (object)
            evidence_apply(evidence, &(struct change){CHANGE_PUT, kind, object});
        object_release(object);
    }
}

static void judge_document(const struct review *review, const cJSON *json)
{
    struct manifest manifest = {
        .json = json, .kind = json_string_at(json, "kind"), .namespace = "model-training"};
    struct error error;
    if (!manifest.kind || !manifest_read(review->arena, review->policy, "file", &manifest, &error))
        return;
    bool allowed = judge(review, &manifest, NULL).allowed;
    for (size_t i = 0; i < manifest.pod_count; i++)
        assert(!allowed || !cJSON_IsTrue(json_get(manifest.pods[i]->spec.json, "hostNetwork")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct kinds kinds = judge_kinds(&arena, full_gate());
    struct evidence *evidence = listed_evidence(&kinds);
    struct dossier dossier = {.arena = &arena, .evidence = evidence};
    struct review review = {.arena = &arena, .policy = full_gate(), .dossier = &dossier};
    struct documents documents = {0};
    struct error error;
    bool parsed = yaml_parse(&arena, "file", (const char *)data, size, &documents, &error);
    for (size_t i = 0; parsed && i < documents.count; i++) {
        add_evidence(evidence, &kinds, documents.items[i]);
        judge_document(&review, documents.items[i]);
    }
    evidence_free(evidence);
    arena_free(&arena);
    return 0;
}
