/* Judges manifests that are written as YAML text. */
#pragma once

#include "admit/judge.h"

struct trial {
    const char *policy;   /* NULL for the built-in one */
    const char *manifest; /* one pod or workload; the other documents are evidence */
    const char *old;      /* for an update */
    struct image_inquiry *images;
    const struct kind *unlisted; /* a kind whose first list has not come */
    int64_t now;

    /* Set by trial_run. */
    struct arena arena;
    const struct policy *loaded;
    struct evidence *evidence;
    struct dossier dossier;
    struct verdict verdict;
};

/* Fails the test if anything cannot be read. */
void trial_run(struct trial *trial);
void trial_free(struct trial *trial);

/* "RULE FIELD" for each finding with that action, joined by "; ". */
const char *trial_findings(struct trial *trial, enum action action);
/* The first finding's message for that rule, or "". */
const char *trial_message(const struct trial *trial, enum rule rule);
