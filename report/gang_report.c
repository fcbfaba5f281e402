#include "report/gang_report.h"

#include <sys/param.h>

cJSON *span_json(const struct fleet *fleet, const struct span *span)
{
    cJSON *json = cJSON_CreateObject();
    for (int tier = 0; tier < fleet->tier_count; tier++) {
        int level = fleet->tiers[tier].level;
        if (span->at[level])
            cJSON_AddNumberToObject(json, fleet_level_name(fleet, level), span->at[level]);
    }
    return json;
}

static cJSON *member_json(const struct member *member)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "pod", member->pod->object.name);
    cJSON_AddNumberToObject(json, "rank", member->rank);
    cJSON_AddStringToObject(json, "node", member->host->name);
    return json;
}

cJSON *gang_report_json(const struct fleet *fleet, const struct decision *decision)
{
    const struct gang *gang = decision->gang;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "namespace", gang->namespace);
    cJSON_AddStringToObject(json, "name", gang->name);
    cJSON_AddBoolToObject(json, "placed", decision->placed);
    cJSON_AddStringToObject(json, "reason", decision->reason ? decision->reason : "");
    cJSON_AddItemToObject(json, "span",
                          span_json(fleet, decision->placed ? &decision->span : &(struct span){0}));
    cJSON_AddItemToObject(json, "ideal", span_json(fleet, &decision->ideal));
    cJSON *members = cJSON_AddArrayToObject(json, "members");
    for (size_t i = 0; i < gang->member_count; i++)
        if (gang->members[i].host)
            cJSON_AddItemToArray(members, member_json(&gang->members[i]));
    cJSON *victims = decision->victim_count ? cJSON_AddArrayToObject(json, "victims") : NULL;
    for (size_t i = 0; i < decision->victim_count; i++)
        cJSON_AddItemToArray(victims, cJSON_CreateString(decision->victims[i]->object.key));
    return json;
}

static void write_line(FILE *out, const char *line)
{
    text_write_printable(out, line);
    fputc('\n', out);
}

static const char *headline(struct arena *arena, const struct fleet *fleet,
                            const struct decision *decision)
{
    if (!decision->placed)
        return arena_printf(arena, "not placed: %s", decision->reason);
    const char *span = span_describe(arena, fleet, &decision->span);
    if (span_compare(&decision->span, &decision->ideal) <= 0)
        return arena_printf(arena, "placed at its ideal span: %s", span);
    return arena_printf(arena, "placed wider than its ideal: %s (ideal: %s)", span,
                        span_describe(arena, fleet, &decision->ideal));
}

/* The narrowest domain above the node; "" if there is none. */
static const char *domain_above(const struct fleet *fleet, const struct host *host)
{
    const struct site *site = fleet_site(fleet, host);
    for (int tier = fleet->tier_count - 2; site && tier >= 0; tier--)
        if (!text_equal(fleet->domains[site->path[tier]].name, host->name))
            return fleet->domains[site->path[tier]].name;
    return "";
}

static void write_members(FILE *out, struct arena *arena, const struct fleet *fleet,
                          const struct gang *gang)
{
    int pod_width = (int)strlen("POD");
    int node_width = (int)strlen("NODE");
    bool any = false;
    for (const struct member *member = gang->members; member < gang->members + gang->member_count;
         member++) {
        any |= member->host != NULL;
        pod_width = MAX(pod_width, (int)strlen(member->pod->object.name));
        node_width = MAX(node_width, member->host ? (int)strlen(member->host->name) : 0);
    }
    if (any)
        fprintf(out, "  RANK  %-*s  %-*s  DOMAIN\n", pod_width, "POD", node_width, "NODE");
    for (size_t i = 0; any && i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        write_line(out, arena_printf(arena, "  %4d  %-*s  %-*s  %s", member->rank, pod_width,
                                     member->pod->object.name, node_width,
                                     member->host ? member->host->name : "-",
                                     domain_above(fleet, member->host)));
    }
}

void gang_report_write(FILE *out, const struct fleet *fleet, const struct decision *decision)
{
    struct arena arena = {0};
    const struct gang *gang = decision->gang;
    write_line(out, arena_printf(&arena, "%s/%s: %s", gang->namespace, gang->name,
                                 headline(&arena, fleet, decision)));
    for (size_t i = 0; i < decision->victim_count; i++)
        write_line(out, arena_printf(&arena, "  would evict %s", decision->victims[i]->object.key));
    write_members(out, &arena, fleet, gang);
    arena_free(&arena);
}
