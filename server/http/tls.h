/* The serving certificate and the clients' authorities, as one immutable, counted value. */
#pragma once

#include "base/error.h"

#include <gnutls/gnutls.h>
#include <stdint.h>

#define TLS_PRIORITIES                                                                             \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-SHA1:-AES-128-CBC:-AES-256-CBC"

/* The callers that have an authority of their own. */
enum authority {
    AUTHORITY_SCHEDULER,
    AUTHORITY_API_SERVER,
    AUTHORITY_COUNT,
};

struct tls_files {
    const char *certificate;
    const char *key;
    const char *authorities[AUTHORITY_COUNT]; /* each may be NULL */
};

struct tls;

/*
 * Gives one reference, or NULL. A key that does not match, or an expired certificate, is an error.
 */
struct tls *tls_load(const struct tls_files *files, struct error *error);
struct tls *tls_retain(struct tls *tls);
void tls_release(struct tls *tls); /* accepts NULL */

int64_t tls_expiry(const struct tls *tls);

/* Before the handshake. The caller holds a reference for as long as the session lives. */
void tls_attach(const struct tls *tls, gnutls_session_t session);
/* After it. True for every client if that authority has no file. */
bool tls_trusts_client(const struct tls *tls, enum authority authority, gnutls_session_t session,
                       struct error *error);
