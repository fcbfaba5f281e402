/* Notices that files have changed, by polling: that also sees Kubernetes swap a volume's links. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "server/http/handler.h"

enum {
    RELOAD_INTERVAL = 500
};

/* Changes when any of these files does, or a YAML or JSON file in one of these folders. */
uint64_t files_stamp(const struct strings *paths);
/* Of the contents of these files, in order, wherever they lie. Pipes count as empty. */
const char *files_digest(struct arena *arena, const struct strings *paths);

struct reload {
    const char *what; /* for the log and the metrics */
    struct strings paths;
    /* Further files that the value in force was read from; may be NULL. */
    const struct strings *included;
    /* Puts a new value in force, and may replace `included`; or leaves the old one and fails. */
    bool (*load)(void *context, struct error *error);
    /* The same from a copy that is known to be good, if the first load fails; may be NULL. */
    bool (*load_fallback)(void *context, struct error *error);
    void *context;

    uint64_t seen;
    uint64_t tried;
    struct error failure; /* empty unless the last try failed */
    char digest[65];      /* of `included`, when it was loaded */
};

/* The first load. */
bool reload_start(struct reload *reload, struct error *error);
/* Call every RELOAD_INTERVAL. Loads once a change has stood for one interval. */
void reload_poll(struct reload *reload);

/* {"digest": ...}, which `topogate doctor` compares with the ConfigMap. Its context is a reload. */
route_handler reload_report;
