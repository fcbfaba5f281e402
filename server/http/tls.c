#include "server/http/tls.h"

#include "base/clock.h"
#include "base/file.h"

#include <gnutls/x509.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    LARGEST_PEM = 4 << 20,
    LONGEST_CHAIN = 16
};

static const char *const authority_flags[AUTHORITY_COUNT] = {
    [AUTHORITY_SCHEDULER] = "--client-ca", [AUTHORITY_API_SERVER] = "--webhook-client-ca"};

struct tls {
    gnutls_certificate_credentials_t credentials;
    gnutls_x509_trust_list_t authorities[AUTHORITY_COUNT];
    int64_t expiry;
    atomic_int references;
};

static bool read_pem(struct arena *arena, const char *path, gnutls_datum_t *pem,
                     struct error *error)
{
    struct bytes bytes;
    if (!file_read(arena, path, LARGEST_PEM, &bytes, error))
        return false;
    *pem = (gnutls_datum_t){(unsigned char *)bytes.data, (unsigned)bytes.length};
    return true;
}

static int64_t read_expiry(gnutls_certificate_credentials_t credentials)
{
    gnutls_datum_t raw;
    gnutls_x509_crt_t leaf = NULL;
    time_t expiry = 0;
    if (gnutls_certificate_get_crt_raw(credentials, 0, 0, &raw) >= 0 &&
        gnutls_x509_crt_init(&leaf) >= 0 &&
        gnutls_x509_crt_import(leaf, &raw, GNUTLS_X509_FMT_DER) >= 0)
        expiry = gnutls_x509_crt_get_expiration_time(leaf);
    gnutls_x509_crt_deinit(leaf);
    return expiry * SECOND;
}

static bool load_pair(struct tls *tls, struct arena *arena, const struct tls_files *files,
                      struct error *error)
{
    gnutls_datum_t certificate;
    gnutls_datum_t key;
    if (!read_pem(arena, files->certificate, &certificate, error) ||
        !read_pem(arena, files->key, &key, error))
        return false;
    int result = gnutls_certificate_set_x509_key_mem2(tls->credentials, &certificate, &key,
                                                      GNUTLS_X509_FMT_PEM, NULL, 0);
    if (result < 0)
        return error_set(error, "%s and %s are not a PEM certificate and its key: %s",
                         files->certificate, files->key, gnutls_strerror(result));
    tls->expiry = read_expiry(tls->credentials);
    return tls->expiry > clock_now() ||
           error_set(error, "%s: the certificate expired at %s", files->certificate,
                     time_format(tls->expiry).text);
}

static bool load_authority(gnutls_x509_trust_list_t *list, struct arena *arena, const char *path,
                           struct error *error)
{
    gnutls_datum_t pem;
    must(gnutls_x509_trust_list_init(list, 0) < 0 ? NULL : list);
    return read_pem(arena, path, &pem, error) &&
           (gnutls_x509_trust_list_add_trust_mem(*list, &pem, NULL, GNUTLS_X509_FMT_PEM, 0, 0) >
                0 ||
            error_set(error, "%s: holds no PEM certificate", path));
}

struct tls *tls_load(const struct tls_files *files, struct error *error)
{
    struct tls *tls = xcalloc(1, sizeof *tls);
    atomic_init(&tls->references, 1);
    must(gnutls_certificate_allocate_credentials(&tls->credentials) < 0 ? NULL : tls);
    struct arena arena = {0};
    bool ok = load_pair(tls, &arena, files, error);
    for (size_t i = 0; ok && i < AUTHORITY_COUNT; i++)
        ok = !files->authorities[i] ||
             load_authority(&tls->authorities[i], &arena, files->authorities[i], error);
    arena_free(&arena);
    if (ok)
        return tls;
    tls_release(tls);
    return NULL;
}

struct tls *tls_retain(struct tls *tls)
{
    atomic_fetch_add(&tls->references, 1);
    return tls;
}

void tls_release(struct tls *tls)
{
    if (tls && atomic_fetch_sub(&tls->references, 1) == 1) {
        gnutls_certificate_free_credentials(tls->credentials);
        for (size_t i = 0; i < AUTHORITY_COUNT; i++)
            gnutls_x509_trust_list_deinit(tls->authorities[i], true);
        free(tls);
    }
}

int64_t tls_expiry(const struct tls *tls)
{
    return tls->expiry;
}

void tls_attach(const struct tls *tls, gnutls_session_t session)
{
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->credentials);
    /* Asked for and not demanded: the probes have no certificate. */
    if (tls->authorities[AUTHORITY_SCHEDULER] || tls->authorities[AUTHORITY_API_SERVER])
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
}

/* False if the client sent no chain that can be read. */
static bool verify_chain(gnutls_x509_trust_list_t authority, gnutls_session_t session,
                         unsigned *faults)
{
    unsigned length = 0;
    const gnutls_datum_t *sent = gnutls_certificate_get_peers(session, &length);
    gnutls_x509_crt_t chain[LONGEST_CHAIN] = {0};
    bool ok = sent && length && length <= LONGEST_CHAIN;
    for (unsigned i = 0; ok && i < length; i++)
        ok = gnutls_x509_crt_init(&chain[i]) >= 0 &&
             gnutls_x509_crt_import(chain[i], &sent[i], GNUTLS_X509_FMT_DER) >= 0;
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                     (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    ok = ok && gnutls_x509_trust_list_verify_crt2(authority, chain, length, &purpose, 1, 0, faults,
                                                  NULL) >= 0;
    for (size_t i = 0; i < LONGEST_CHAIN; i++)
        gnutls_x509_crt_deinit(chain[i]);
    return ok;
}

bool tls_trusts_client(const struct tls *tls, enum authority authority, gnutls_session_t session,
                       struct error *error)
{
    if (!tls->authorities[authority])
        return true;
    unsigned faults = 0;
    if (!verify_chain(tls->authorities[authority], session, &faults))
        return error_set(error, "this route needs a client certificate that %s signed",
                         authority_flags[authority]);
    gnutls_datum_t text = {0};
    if (faults &&
        gnutls_certificate_verification_status_print(faults, GNUTLS_CRT_X509, &text, 0) >= 0)
        error_format(error, "the client certificate is refused: %s", text.data);
    gnutls_free(text.data);
    return faults == 0;
}
