/* The calls that read and write the ledger's Secret. Without `kube` it is kept in memory. */
#pragma once

#include "kube/client/client.h"
#include "planner/step/leader.h"

/*
 * Each logs the cause of a failure. This one creates the Secret, with a new key, if there is none.
 */
struct secret_reply ledger_secret_open(struct kube *kube, const char *namespace);
/* Fails if the Secret has changed since `secret` was read. */
struct secret_reply ledger_secret_commit(struct kube *kube, const struct ledger_secret *secret,
                                         const struct ledger *ledger);
struct secret_reply ledger_secret_add_scheduler(struct kube *kube,
                                                const struct ledger_secret *secret,
                                                const char *name);
