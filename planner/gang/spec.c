#include "planner/gang/spec.h"

#include "base/clock.h"
#include "base/list.h"
#include "cluster/fields/well_known.h"

static const struct {
    const char *key;
    bool is_level;
    int least;
} known[SPEC_FIELD_COUNT] = {
    [SPEC_SIZE] = {KEY_GANG_SIZE, false, 1},
    [SPEC_MIN_SIZE] = {KEY_GANG_MIN_SIZE, false, 1},
    [SPEC_GANG_LEVEL] = {KEY_GANG_REQUIRED_LEVEL, true, 0},
    [SPEC_REQUIRED_LEVEL] = {KEY_REQUIRED_LEVEL, true, 0},
    [SPEC_SEGMENT_SIZE] = {KEY_SEGMENT_SIZE, false, 1},
    [SPEC_SEGMENT_LEVEL] = {KEY_SEGMENT_LEVEL, true, 0},
    [SPEC_RANK] = {KEY_RANK, false, 0},
};

struct spec_error spec_error(struct arena *arena, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return (struct spec_error){key, message};
}

struct gang_spec gang_spec_empty(void)
{
    struct gang_spec spec = {.patience = -1};
    memset(spec.values, -1, sizeof spec.values);
    return spec;
}

static const char *level_names(struct arena *arena, const struct policy *policy)
{
    struct strings names = {0};
    for (int level = 0; level <= (int)policy->level_count; level++)
        *LIST_PUSH(arena, &names) = policy_level_name(policy, level);
    return strings_join(arena, &names, ", ");
}

static struct spec_error read_field(struct arena *arena, const struct policy *policy,
                                    enum spec_field field, const char *text, int *value)
{
    const char *key = known[field].key;
    int64_t number = 0;
    if (text && known[field].is_level) {
        *value = policy_level(policy, text);
        if (*value < 0)
            return spec_error(arena, key,
                              "%s is \"%.100s\", which is an unknown level; use one of %s", key,
                              text, level_names(arena, policy));
    } else if (text) {
        if (!text_to_int(text, known[field].least, MOST_REPLICAS, &number))
            return spec_error(arena, key, "%s is \"%.100s\"; use a whole number from %d to %d", key,
                              text, known[field].least,
                              policy->placement.max_gang_size - !known[field].least);
        *value = (int)number;
    }
    return (struct spec_error){0};
}

static struct spec_error read_times(struct arena *arena, const char *patience, const char *run_time,
                                    struct gang_spec *spec)
{
    if (patience && !duration_parse(patience, &spec->patience))
        return spec_error(arena, KEY_PATIENCE,
                          KEY_PATIENCE " is \"%.100s\"; use a duration such as 90s or 4h",
                          patience);
    return (struct spec_error){KEY_RUN_TIME, run_time_error(arena, run_time)};
}

struct spec_error gang_spec_read_workload(struct arena *arena, const struct policy *policy,
                                          const struct workload *workload, struct gang_spec *spec)
{
    *spec = gang_spec_empty();
    for (enum spec_field field = 0; field < SPEC_GANG_FIELDS; field++) {
        struct spec_error error =
            read_field(arena, policy, field, workload_setting(workload, known[field].key),
                       &spec->values[field]);
        if (error.message)
            return error;
    }
    return read_times(arena, workload_setting(workload, KEY_PATIENCE),
                      workload_setting(workload, KEY_RUN_TIME), spec);
}

struct spec_error gang_spec_read(struct arena *arena, const struct policy *policy,
                                 const struct pod *pod, struct gang_spec *spec)
{
    *spec = gang_spec_empty();
    spec->borrows_segments =
        pod_setting(pod, KEY_KUEUE_SLICE_SIZE) || pod_setting(pod, KEY_LWS_SUBGROUP_SIZE);
    spec->has_operator_keys = spec->borrows_segments || pod_asks_kueue(pod) ||
                              pod_setting(pod, KEY_JOB_SET_EXCLUSIVE) ||
                              pod_setting(pod, KEY_LWS_EXCLUSIVE);
    for (enum spec_field field = 0; field < SPEC_FIELD_COUNT; field++) {
        struct spec_error error = read_field(
            arena, policy, field, pod_setting(pod, known[field].key), &spec->values[field]);
        if (error.message)
            return error;
    }
    /* The level is then theirs to apply, pod by pod. */
    if (spec->borrows_segments && spec->values[SPEC_SEGMENT_SIZE] < 0)
        spec->values[SPEC_SEGMENT_LEVEL] = -1;
    struct spec_error error =
        read_times(arena, pod_setting(pod, KEY_PATIENCE), pod_setting(pod, KEY_RUN_TIME), spec);
    if (error.message)
        return error;
    int size = spec->values[SPEC_SIZE];
    if (size > 0 && spec->values[SPEC_RANK] >= size)
        return spec_error(arena, KEY_RANK,
                          KEY_RANK " is %d in a gang of size %d; use a rank from 0 to %d",
                          spec->values[SPEC_RANK], size, size - 1);
    if (size > 0 && spec->values[SPEC_MIN_SIZE] > size)
        return spec_error(arena, KEY_GANG_MIN_SIZE,
                          KEY_GANG_MIN_SIZE
                          " is %d in a gang of size %d; use a number from 1 to %d",
                          spec->values[SPEC_MIN_SIZE], size, size);
    return gang_spec_check_size(arena, policy, size);
}

static const char *field_text(struct arena *arena, const struct policy *policy,
                              enum spec_field field, int value)
{
    return known[field].is_level ? policy_level_name(policy, value)
                                 : arena_printf(arena, "%d", value);
}

struct spec_error spec_disagreement(struct arena *arena, const struct policy *policy,
                                    enum spec_field field, const char *a, int a_says, const char *b,
                                    int b_says)
{
    return spec_error(arena, known[field].key,
                      "its members disagree on %s: %s says %s and %s says %s; give them one value",
                      known[field].key, a, field_text(arena, policy, field, a_says), b,
                      field_text(arena, policy, field, b_says));
}

struct spec_error gang_spec_check_size(struct arena *arena, const struct policy *policy, int size)
{
    int limit = policy->placement.max_gang_size;
    if (size <= limit)
        return (struct spec_error){0};
    return spec_error(arena, KEY_GANG_SIZE,
                      "a gang size of %d is over the limit of %d; make the gang "
                      "smaller, or raise the policy's placement.maxGangSize",
                      size, limit);
}

struct spec_error gang_spec_check_makes(struct arena *arena, const struct workload_row *row,
                                        int size, int makes, bool named)
{
    if (size <= 0 || makes <= 0 || row->counts_all_pods || size == makes || (size > makes && named))
        return (struct spec_error){0};
    return spec_error(arena, KEY_GANG_SIZE,
                      KEY_GANG_SIZE " is %d, but its %s runs %d pods at once; make them equal",
                      size, row->name, makes);
}

static struct spec_error check_segment_keys(const struct gang_spec *spec)
{
    bool has_size = spec->values[SPEC_SEGMENT_SIZE] > 0;
    bool has_level = spec->values[SPEC_SEGMENT_LEVEL] >= 0;
    if (has_size && !has_level)
        return (struct spec_error){KEY_SEGMENT_SIZE,
                                   KEY_SEGMENT_SIZE " is set alone; add " KEY_SEGMENT_LEVEL};
    if (has_level && !has_size)
        return (struct spec_error){KEY_SEGMENT_LEVEL,
                                   KEY_SEGMENT_LEVEL " is set alone; add " KEY_SEGMENT_SIZE};
    return (struct spec_error){0};
}

struct spec_error gang_spec_check_segments(struct arena *arena, const struct sized_spec *roles,
                                           size_t count, bool *whole)
{
    const struct sized_spec *undivided = NULL;
    int total = 0;
    for (const struct sized_spec *role = roles; role < roles + count; role++) {
        int segment = role->spec->values[SPEC_SEGMENT_SIZE];
        undivided = segment > 0 && role->size > 0 && role->size % segment ? role : undivided;
        total += role->size;
    }
    int segment = undivided ? undivided->spec->values[SPEC_SEGMENT_SIZE] : 0;
    *whole = undivided && total % segment == 0;
    for (const struct sized_spec *role = roles; *whole && role < roles + count; role++)
        *whole =
            role->spec->values[SPEC_SEGMENT_SIZE] < 0 ||
            (role->spec->values[SPEC_SEGMENT_SIZE] == segment &&
             role->spec->values[SPEC_SEGMENT_LEVEL] == undivided->spec->values[SPEC_SEGMENT_LEVEL]);
    if (undivided && !*whole)
        return spec_error(
            arena, KEY_SEGMENT_SIZE,
            "a segment size of %d does not divide the %s size of %d; use one that does", segment,
            count > 1 ? "role's" : "gang's", undivided->size);
    struct spec_error error = {0};
    for (size_t i = 0; i < count && !error.message; i++)
        error = check_segment_keys(roles[i].spec);
    return error;
}
