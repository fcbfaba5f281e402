/* Where one gang sits or would go, or why it waits: for people and as JSON. */
#pragma once

#include "gang/queue.h"

/* A level that no node carries is left out. */
cJSON *span_json(const struct fleet *fleet, const struct span *span);

/* namespace, name, placed, reason, span, ideal, members, and the victims if there are any. */
cJSON *gang_report_json(const struct fleet *fleet, const struct decision *decision);
void gang_report_write(FILE *out, const struct fleet *fleet, const struct decision *decision);
