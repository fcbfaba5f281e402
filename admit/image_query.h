/*
 * What the checks need to know about a pod's images. The pure code lists it; the edge then fills
 * in `facts`, holding no lock and within the request's deadline.
 */
#pragma once

#include "base/text.h"

struct image_facts;

struct image_need {
    const char *image;               /* as the pod writes it; once in a query */
    bool signature;                  /* for cosignVerify */
    bool contents;                   /* for hfTokensInImages */
    const struct image_facts *facts; /* NULL until fetched; it must last as long as the review */
};

struct image_query {
    const char *namespace;
    const char *service_account;
    struct strings pull_secrets; /* the pod's own; a template has not yet got its account's */
    struct image_need *needs;
    size_t need_count;
};
