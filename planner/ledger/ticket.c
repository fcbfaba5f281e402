#include "planner/ledger/ticket.h"

#include <inttypes.h>

enum {
    TICKET_VERSION = 1,
    LONGEST_TICKET = 400
};

const char *ticket_print(struct arena *arena, const struct ticket_key *key,
                         const struct assignment *assignment)
{
    const char *claim = arena_printf(arena, "%d:%" PRId64 ":%s", TICKET_VERSION, assignment->issued,
                                     assignment->node);
    const char *message = arena_printf(arena, "%s:%s", claim, assignment->pod);
    return arena_printf(arena, "%s:%s:", claim, signature_of(arena, key, message));
}

bool ticket_verify(struct arena *arena, const struct ticket_key *key, const char *ticket,
                   const char *pod_uid, struct assignment *assignment)
{
    if (!ticket || strlen(ticket) > LONGEST_TICKET)
        return false;
    char *rest = arena_strdup(arena, ticket);
    strsep(&rest, ":");
    const char *issued = strsep(&rest, ":");
    struct assignment claimed = {.pod = pod_uid, .node = strsep(&rest, ":")};
    if (!claimed.node || !text_to_int(issued, 0, INT64_MAX, &claimed.issued) ||
        !starts_with_signed(ticket, ticket_print(arena, key, &claimed)))
        return false;
    *assignment = claimed;
    return true;
}
