#include "policy/evidence.h"

struct strings read_qualified_names(struct reader *reader, const cJSON *object, const char *key)
{
    struct strings names = read_strings(reader, object, key);
    JSON_EACH (item, reader->failed ? NULL : json_get(object, key)) {
        const char *slash = strchr(item->valuestring, '/');
        if (!slash || slash == item->valuestring || !slash[1] || strchr(slash + 1, '/') ||
            strpbrk(item->valuestring, " ,@"))
            reader_fail(reader, item, "\"%.100s\" is not of the form namespace/name",
                        item->valuestring);
    }
    return reader->failed ? (struct strings){0} : names;
}

const struct evidence_policy *evidence_read(struct reader *reader, const cJSON *node,
                                            struct policy *policy)
{
    (void)policy;
    struct evidence_policy *evidence = ARENA_NEW(reader->arena, struct evidence_policy, 1);
    read_known_keys(reader, node, WORDS("identityAccounts", "weightBuckets"));
    evidence->identity_accounts = read_qualified_names(reader, node, "identityAccounts");

    struct strings buckets = read_qualified_names(reader, node, "weightBuckets");
    evidence->buckets_listed = json_get(node, "weightBuckets") != NULL;
    for (size_t i = 0; i < buckets.count; i++) {
        size_t length = strcspn(buckets.items[i], "/");
        *ARENA_PUSH(reader->arena, evidence->weight_buckets, evidence->weight_bucket_count) =
            (struct bucket_name){arena_strndup(reader->arena, buckets.items[i], length),
                                 buckets.items[i] + length + 1};
    }
    return evidence;
}
