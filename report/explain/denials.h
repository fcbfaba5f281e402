/* What `explain` quotes of the Events that say that a workload's pods are denied. */
#pragma once

#include "admit/denial.h"

struct denials {
    struct listed_denial {
        const struct denial *event;
        struct strings owners; /* the names of its workload's controller, and so on up */
    } * items;
    size_t count;
};

/* Keeps the latest for each workload. It borrows the Event, and passes over one that is no denial.
 */
void denials_add(struct arena *arena, struct denials *denials, const struct denial *event);

/*
 * The latest on the workload of this name or on what it controls, or NULL. With `uid`, not one on
 * an earlier workload of the name.
 */
const struct denial *denials_find(const struct denials *denials, const char *name, const char *uid);

/* These take NULL for none. */
void denial_write_text(FILE *out, struct arena *arena, const struct denial *denial, int64_t now);
void denial_add_json(cJSON *explanation, const struct denial *denial);
