#include "planner/ledger/codec.h"

#include "base/gzip.h"
#include "base/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define LARGEST_COUNTER ((int64_t)1 << 52)

enum {
    LONGEST_PLAN_TEXT = 8 << 20,
    LONGEST_TEXT = 2 * LONGEST_PLAN_TEXT,
    /* What a pod's UID and its issue add to an assignment that was held for it. */
    POD_TEXT_BYTES = 64,
    POD_COMPRESSED_BYTES = 24
};

static void write_assignment(FILE *out, const struct assignment *assignment,
                             const struct assignment *previous)
{
    fprintf(out, "%s{\"rank\":%d,\"node\":", previous ? "," : "", assignment->rank);
    json_write_string(out, assignment->node);
    if (assignment->pod) {
        fprintf(out, ",\"issued\":%" PRId64 ",\"pod\":", assignment->issued);
        json_write_string(out, assignment->pod);
    }
    if (assignment->vacated)
        fputs(",\"vacated\":true", out);
    /* An assignment without a demand has that of the one before. */
    if (!previous || !resources_equal(&assignment->demand, &previous->demand)) {
        fputs(",\"demand\":{", out);
        for (size_t i = 0; i < assignment->demand.count; i++) {
            fputs(i ? "," : "", out);
            json_write_string(out, assignment->demand.items[i].name);
            fprintf(out, ":%" PRId64, assignment->demand.items[i].amount);
        }
        fputc('}', out);
    }
    fputc('}', out);
}

static void write_gang(FILE *out, const char *gang, int32_t priority, const char *list)
{
    fputs("{\"gang\":", out);
    json_write_string(out, gang);
    fprintf(out, ",\"priority\":%" PRId32 ",\"%s\":[", priority, list);
}

struct grouped {
    uint64_t group;
    size_t index;
};

static int compare_grouped(const void *a, const void *b)
{
    const struct grouped *left = a;
    const struct grouped *right = b;
    int order = COMPARE(left->group, right->group);
    return order ? order : COMPARE(left->index, right->index);
}

static uint64_t demand_hash(const struct resources *demand)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < demand->count; i++)
        sum += hash_number(demand->items[i].id, (uint64_t)demand->items[i].amount);
    return sum;
}

/* The assignments with equal demands side by side, so that each demand is written once. */
static struct grouped *group_by_demand(const struct plan *plan)
{
    size_t count = plan->assignment_count;
    struct grouped *order = xcalloc(count + 1, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct grouped){demand_hash(&plan->assignments[i].demand), i};
    qsort(order, count, sizeof *order, compare_grouped);
    /* Groups go by their first assignment, so a plan of one demand keeps its order. */
    struct grouped first = order[0];
    for (size_t i = 0; i < count; i++) {
        first = order[i].group == first.group ? first : order[i];
        order[i].group = first.index;
    }
    qsort(order, count, sizeof *order, compare_grouped);
    return order;
}

/* All but the closing brace. */
static void begin_plan(FILE *out, const struct plan *plan)
{
    struct grouped *order = group_by_demand(plan);
    write_gang(out, plan->gang, plan->priority, "slots");
    for (size_t i = 0; i < plan->assignment_count; i++)
        write_assignment(out, &plan->assignments[order[i].index],
                         i ? &plan->assignments[order[i - 1].index] : NULL);
    fputc(']', out);
    free(order);
}

static void write_plan(FILE *out, const void *item)
{
    begin_plan(out, item);
    fputc('}', out);
}

static void write_strings(FILE *out, const struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++) {
        fputs(i ? "," : "", out);
        json_write_string(out, strings->items[i]);
    }
    fputc(']', out);
}

static void write_list_if_any(FILE *out, const char *key, const struct strings *strings)
{
    if (strings->count) {
        fprintf(out, ",\"%s\":[", key);
        write_strings(out, strings);
    }
}

static void write_number_if_any(FILE *out, const char *key, int64_t number)
{
    if (number)
        fprintf(out, ",\"%s\":%" PRId64, key, number);
}

static void write_text_if_any(FILE *out, const char *key, const char *text)
{
    if (text) {
        fprintf(out, ",\"%s\":", key);
        json_write_string(out, text);
    }
}

static void write_stop(FILE *out, const void *item)
{
    const struct stop_order *order = item;
    begin_plan(out, &order->room);
    write_text_if_any(out, "pod", order->pod);
    write_text_if_any(out, "workload", order->workload);
    write_text_if_any(out, "cause", order->cause);
    write_text_if_any(out, "for", order->sake);
    write_number_if_any(out, "at", order->at);
    write_number_if_any(out, "running", order->running);
    write_number_if_any(out, "until", order->until);
    write_list_if_any(out, "avoided", &order->avoided);
    write_number_if_any(out, "replacements", order->replacements);
    write_number_if_any(out, "yields", order->yields);
    write_number_if_any(out, "rollbacks", order->rollbacks);
    fputc('}', out);
}

/* All after the nodes is optional, and a reader that does not know it has a claim with no start. */
static void write_claim(FILE *out, const void *item)
{
    const struct gang_claim *claim = item;
    write_gang(out, claim->gang, claim->priority, "nodes");
    write_strings(out, &claim->nodes);
    write_number_if_any(out, "start", claim->start);
    write_number_if_any(out, "since", claim->since);
    fputs(claim->freed ? ",\"freed\":true" : "", out);
    write_number_if_any(out, "until", claim->until);
    fputs(claim->lower_only ? ",\"lowerOnly\":true" : "", out);
    write_number_if_any(out, "anywhere", claim->anywhere);
    write_list_if_any(out, "teams", &claim->teams);
    write_list_if_any(out, "backfill", &claim->backfill);
    if (claim->backfill_ends && claim->backfill.count) {
        for (size_t i = 0; i < claim->backfill.count; i++)
            fprintf(out, "%s%" PRId64, i ? "," : ",\"backfillEnds\":[",
                    MIN(claim->backfill_ends[i], LARGEST_COUNTER));
        fputc(']', out);
    }
    write_list_if_any(out, "overdue", &claim->overran);
    write_number_if_any(out, "stalledSince", claim->stalled_since);
    write_number_if_any(out, "blockers", claim->blockers);
    write_number_if_any(out, "lapses", claim->lapses);
    write_number_if_any(out, "lapsedUntil", claim->lapsed_until);
    write_list_if_any(out, "stuck", &claim->stuck);
    fputc('}', out);
}

static void write_fault(FILE *out, const struct fault_record *record)
{
    fputs("{\"node\":", out);
    json_write_string(out, record->node);
    write_number_if_any(out, "rejected", record->rejected_at);
    write_number_if_any(out, "rejections", record->rejections);
    write_number_if_any(out, "down", record->down_at);
    write_number_if_any(out, "repaired", record->repaired_at);
    fputc('}', out);
}

static void write_reserved_nodes(FILE *out, const void *item)
{
    const struct reserved_nodes *reserved = item;
    fputs("{\"name\":", out);
    json_write_string(out, reserved->name);
    write_list_if_any(out, "nodes", &reserved->nodes);
    write_text_if_any(out, "problem", reserved->problem);
    write_number_if_any(out, "changedAt", reserved->changed_at);
    fputs(reserved->has_begun ? ",\"begun\":true}" : "}", out);
}

static void write_ledger(FILE *out, const void *item)
{
    const struct ledger *ledger = item;
    fprintf(out, "{\"version\":%d,\"generation\":%" PRId64 ",\"term\":%" PRId64 ",\"plans\":[",
            LEDGER_VERSION, ledger->generation, ledger->term);
    for (size_t i = 0; i < ledger->plan_count; i++) {
        fputs(i ? "," : "", out);
        write_plan(out, &ledger->plans[i]);
    }
    fputs("],\"claims\":[", out);
    for (size_t i = 0; i < ledger->claim_count; i++) {
        fputs(i ? "," : "", out);
        write_claim(out, &ledger->claims[i]);
    }
    for (size_t i = 0; i < ledger->stop_count; i++) {
        fputs(i ? "," : "],\"stops\":[", out);
        write_stop(out, &ledger->stops[i]);
    }
    EACH (promise, ledger) {
        fputs(promise > ledger->promises ? ",{\"gang\":" : "],\"promises\":[{\"gang\":", out);
        json_write_string(out, promise->gang);
        fprintf(out, ",\"made\":%" PRId64 ",\"end\":%" PRId64 "}", promise->made,
                MIN(promise->end, LARGEST_COUNTER));
    }
    for (size_t i = 0; i < ledger->faults.count; i++) {
        fputs(i ? "," : "],\"faults\":[", out);
        write_fault(out, &ledger->faults.items[i]);
    }
    for (size_t i = 0; i < ledger->reserved.count; i++) {
        fputs(i ? "," : "],\"reservations\":[", out);
        write_reserved_nodes(out, &ledger->reserved.items[i]);
    }
    fputs("]}", out);
}

static char *print(void (*write)(FILE *, const void *), const void *item)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&text, &length));
    write(out, item);
    fclose(out);
    return text;
}

static size_t size_with_comma(char *text)
{
    size_t size = strlen(text) + 1;
    free(text);
    return size;
}

char *ledger_print(const struct ledger *ledger)
{
    return print(write_ledger, ledger);
}

struct bytes ledger_pack(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    return length <= LEDGER_MAX_BYTES ? (struct bytes){arena_strdup(arena, text), length}
                                      : gzip_compress(arena, text, length);
}

bool ledger_unpack(struct arena *arena, struct bytes stored, struct bytes *text,
                   struct error *error)
{
    *text = stored;
    return !gzip_begins(stored) || gzip_expand(arena, stored, LONGEST_TEXT, text, error);
}

size_t plan_text_size(const struct plan *plan)
{
    size_t held = 0;
    EACH (assignment, plan)
        held += !assignment->pod;
    char *text = print(write_plan, plan);
    size_t length = strlen(text);
    size_t size = length + 1 + held * POD_TEXT_BYTES;
    if (size > LEDGER_BYTES_FOR_PLANS && length <= LONGEST_PLAN_TEXT) {
        struct arena arena = {0};
        size_t packed = gzip_compress(&arena, text, length).length + held * POD_COMPRESSED_BYTES;
        arena_free(&arena);
        /* No two such plans at once, or together they could unpack to more than is read. */
        size = MAX(packed, LEDGER_BYTES_FOR_PLANS / 2 + 1);
    }
    free(text);
    return size;
}

char *claim_print(const struct gang_claim *claim)
{
    return print(write_claim, claim);
}

size_t claim_text_size(const struct gang_claim *claim)
{
    return size_with_comma(print(write_claim, claim));
}

size_t stop_text_size(const struct stop_order *order)
{
    return size_with_comma(print(write_stop, order));
}

size_t reserved_nodes_text_size(const struct reserved_nodes *reserved)
{
    return size_with_comma(print(write_reserved_nodes, reserved));
}

static const char *required_string(struct reader *reader, const cJSON *object, const char *key)
{
    const char *text = read_require(reader, object, key) ? read_string(reader, object, key) : NULL;
    return text ? text : "";
}

static int32_t read_priority(struct reader *reader, const cJSON *object)
{
    return (int32_t)read_int(reader, object, "priority", INT32_MIN, INT32_MAX, 0);
}

static struct resources read_demand(struct reader *reader, const cJSON *amounts)
{
    struct resources demand = {0};
    JSON_EACH (amount, amounts)
        *LIST_PUSH(reader->arena, &demand) = (struct resource){
            .id = resource_id(amount->string),
            .name = arena_strdup(reader->arena, amount->string),
            .amount = read_int(reader, amounts, amount->string, 0, INT64_MAX, 0),
        };
    return demand;
}

static struct plan read_plan(struct reader *reader, const cJSON *json)
{
    struct plan plan = {.gang = required_string(reader, json, "gang"),
                        .priority = read_priority(reader, json)};
    const cJSON *assignments = read_array(reader, json, "slots");
    plan.assignments =
        ARENA_NEW(reader->arena, struct assignment, (size_t)cJSON_GetArraySize(assignments));
    struct resources demand = {0};
    JSON_EACH (assignment, assignments) {
        const cJSON *amounts = read_object(reader, assignment, "demand");
        demand = amounts ? read_demand(reader, amounts) : demand;
        plan.assignments[plan.assignment_count++] = (struct assignment){
            .pod = read_string(reader, assignment, "pod"),
            .node = required_string(reader, assignment, "node"),
            .rank = (int)read_int(reader, assignment, "rank", -1, INT32_MAX - 1, -1),
            .issued = read_int(reader, assignment, "issued", 0, LARGEST_COUNTER, 0),
            .demand = demand,
            .vacated = read_bool(reader, assignment, "vacated", false),
        };
    }
    plan_sort(&plan);
    return plan;
}

static int64_t *read_backfill_ends(struct reader *reader, const cJSON *json, size_t jobs)
{
    const cJSON *list = read_array(reader, json, "backfillEnds");
    int64_t *ends = NULL;
    size_t count = 0;
    JSON_EACH (end, list) {
        if (cJSON_IsNumber(end) && end->valuedouble >= 0 &&
            end->valuedouble <= (double)LARGEST_COUNTER)
            *ARENA_PUSH(reader->arena, ends, count) = (int64_t)end->valuedouble;
        else
            reader_fail(reader, end, "must be a time in milliseconds");
    }
    if (list && count != jobs)
        reader_fail(reader, list, "must have one time for each job in backfill");
    return count == jobs ? ends : NULL;
}

static struct gang_claim read_claim(struct reader *reader, const cJSON *json)
{
    struct strings backfill = read_strings(reader, json, "backfill");
    return (struct gang_claim){
        .gang = required_string(reader, json, "gang"),
        .priority = read_priority(reader, json),
        .nodes = read_strings(reader, json, "nodes"),
        .start = read_int(reader, json, "start", 0, LARGEST_COUNTER, 0),
        .since = read_int(reader, json, "since", 0, LARGEST_COUNTER, 0),
        .freed = read_bool(reader, json, "freed", false),
        .until = read_int(reader, json, "until", 0, LARGEST_COUNTER, 0),
        .lower_only = read_bool(reader, json, "lowerOnly", false),
        .anywhere = (int)read_int(reader, json, "anywhere", 0, INT32_MAX, 0),
        .teams = read_strings(reader, json, "teams"),
        .backfill = backfill,
        .backfill_ends = read_backfill_ends(reader, json, backfill.count),
        .overran = read_strings(reader, json, "overdue"),
        .stalled_since = read_int(reader, json, "stalledSince", 0, LARGEST_COUNTER, 0),
        .blockers = (int)read_int(reader, json, "blockers", 0, INT32_MAX, 0),
        .lapses = (int)read_int(reader, json, "lapses", 0, INT32_MAX - 1, 0),
        .lapsed_until = read_int(reader, json, "lapsedUntil", 0, LARGEST_COUNTER, 0),
        .stuck = read_strings(reader, json, "stuck"),
    };
}

static struct stop_order read_stop(struct reader *reader, const cJSON *json)
{
    return (struct stop_order){
        .room = read_plan(reader, json),
        .pod = read_string(reader, json, "pod"),
        .workload = required_string(reader, json, "workload"),
        .cause = required_string(reader, json, "cause"),
        .sake = required_string(reader, json, "for"),
        .at = read_int(reader, json, "at", 0, LARGEST_COUNTER, 0),
        .running = (int)read_int(reader, json, "running", 0, INT32_MAX, 0),
        .avoided = read_strings(reader, json, "avoided"),
        .replacements = (int)read_int(reader, json, "replacements", 0, INT32_MAX, 0),
        .yields = (int)read_int(reader, json, "yields", 0, INT32_MAX, 0),
        .rollbacks = (int)read_int(reader, json, "rollbacks", 0, INT32_MAX, 0),
        .until = read_int(reader, json, "until", 0, LARGEST_COUNTER, 0),
    };
}

static struct fault_record read_fault(struct reader *reader, const cJSON *json)
{
    return (struct fault_record){
        .node = required_string(reader, json, "node"),
        .rejected_at = read_int(reader, json, "rejected", 0, LARGEST_COUNTER, 0),
        .rejections = (int)read_int(reader, json, "rejections", 0, INT32_MAX / 2, 0),
        .down_at = read_int(reader, json, "down", 0, LARGEST_COUNTER, 0),
        .repaired_at = read_int(reader, json, "repaired", 0, LARGEST_COUNTER, 0),
    };
}

bool claim_parse(struct arena *arena, const char *text, struct gang_claim *claim)
{
    struct error ignored;
    struct reader reader = {
        .root = json_parse(arena, text, strlen(text), &ignored), .arena = arena, .error = &ignored};
    if (reader.root)
        *claim = read_claim(&reader, reader.root);
    return reader.root && !reader.failed;
}

static void read_ledger(struct reader *reader, const cJSON *json, struct ledger *ledger)
{
    int64_t version = read_int(reader, json, "version", 1, INT32_MAX, 0);
    if (version != LEDGER_VERSION)
        reader_fail(reader, json, "it has format version %" PRId64 ", and this release reads %d",
                    version, LEDGER_VERSION);
    ledger->generation = read_int(reader, json, "generation", 0, LARGEST_COUNTER, 0);
    ledger->term = read_int(reader, json, "term", 0, LARGEST_COUNTER, 0);
    JSON_EACH (item, read_array(reader, json, "plans"))
        *ARENA_PUSH(reader->arena, ledger->plans, ledger->plan_count) = read_plan(reader, item);
    JSON_EACH (item, read_array(reader, json, "claims"))
        *ARENA_PUSH(reader->arena, ledger->claims, ledger->claim_count) = read_claim(reader, item);
    JSON_EACH (item, read_array(reader, json, "stops"))
        *ARENA_PUSH(reader->arena, ledger->stops, ledger->stop_count) = read_stop(reader, item);
    JSON_EACH (item, read_array(reader, json, "promises"))
        *ARENA_PUSH(reader->arena, ledger->promises, ledger->promise_count) =
            (struct promise){.gang = required_string(reader, item, "gang"),
                             .made = read_int(reader, item, "made", 0, LARGEST_COUNTER, 0),
                             .end = read_int(reader, item, "end", 0, LARGEST_COUNTER, 0)};
    JSON_EACH (item, read_array(reader, json, "faults"))
        *LIST_PUSH(reader->arena, &ledger->faults) = read_fault(reader, item);
    JSON_EACH (item, read_array(reader, json, "reservations"))
        *LIST_PUSH(reader->arena, &ledger->reserved) = (struct reserved_nodes){
            .name = required_string(reader, item, "name"),
            .nodes = read_strings(reader, item, "nodes"),
            .problem = read_string(reader, item, "problem"),
            .has_begun = read_bool(reader, item, "begun", false),
            .changed_at = read_int(reader, item, "changedAt", 0, LARGEST_COUNTER, 0)};
    ledger_sort(ledger);
}

bool ledger_parse(struct arena *arena, const char *text, size_t length, struct ledger *ledger,
                  struct error *error)
{
    struct arena scratch = {0};
    struct ledger parsed = {0};
    struct reader reader = {
        .root = json_parse(&scratch, text, length, error), .arena = arena, .error = error};
    if (reader.root)
        read_ledger(&reader, reader.root, &parsed);
    arena_free(&scratch);
    if (!reader.root || reader.failed)
        return false;
    *ledger = parsed;
    return true;
}
