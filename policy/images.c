#include "policy/images.h"

#include "base/base64.h"
#include "base/digest.h"
#include "policy/policy.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#define REGISTRIES_TO_ADD "spec.images.registries (the hosts that may be contacted)"
#define KEYS_TO_ADD "spec.images.cosignKeys (public keys, as PEM text or files)"

enum {
    MAX_HOST_LENGTH = 260,
    MAX_PEM_BYTES = 1 << 20,
};

static const char pem_start[] = "-----BEGIN ";

bool host_is_valid(const char *host)
{
    size_t length = *host == '[' ? 1 + strspn(host + 1, "0123456789abcdef:")
                                 : strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789.-");
    if (length == 0 || length > MAX_HOST_LENGTH || *host == '.' || *host == '-')
        return false;
    if (*host == '[' && host[length++] != ']')
        return false;
    int64_t port;
    return !host[length] || (host[length] == ':' && strchr("123456789", host[length + 1]) &&
                             text_to_int(host + length + 1, 1, 65535, &port));
}

bool hosts_contain(const struct strings *hosts, const char *host)
{
    size_t length = strlen(host);
    for (size_t i = 0; i < hosts->count; i++) {
        const char *listed = hosts->items[i];
        size_t suffix = strlen(listed) - 1;
        if (*listed == '*' ? length > suffix && text_equal(host + length - suffix, listed + 1)
                           : text_equal(host, listed))
            return true;
    }
    return false;
}

/* With `among`, each host must be one of those. */
static struct strings read_hosts(struct reader *reader, const cJSON *node, const char *key,
                                 const struct strings *among)
{
    struct strings hosts = {0};
    JSON_EACH (item, read_array(reader, node, key)) {
        const char *text = as_string(reader, item);
        if (!text)
            continue;
        const char *host = text_lower(reader->arena, text);
        if (!host_is_valid(text_starts_with(host, "*.") ? host + 2 : host))
            reader_fail(reader, item,
                        "must be a host such as registry.example.com, 10.0.0.7:5000 or "
                        "\"*.example.com\", with no scheme and no path");
        else if (among && !hosts_contain(among, host))
            reader_fail(reader, item, "%s is not in registries; add it there too", host);
        else
            *ARENA_PUSH(reader->arena, hosts.items, hosts.count) = host;
    }
    return hosts;
}

static struct strings read_pull_secrets(struct reader *reader, const cJSON *node)
{
    JSON_EACH (item, read_array(reader, node, "pullSecrets")) {
        const char *text = as_string(reader, item);
        const char *slash = text ? strchr(text, '/') : NULL;
        if (!slash || slash == text || !slash[1] || strchr(slash + 1, '/'))
            reader_fail(reader, item, "must name a Secret as namespace/name");
    }
    return read_strings(reader, node, "pullSecrets");
}

/* The item itself if it is PEM text, else the file that it names. NULL after a failure. */
static const char *read_pem(struct reader *reader, const cJSON *item, struct policy *policy)
{
    const char *text = as_string(reader, item);
    if (!text || strstr(text, pem_start))
        return text;
    const char *path = file_beside(reader->arena, reader->file ? reader->file : "", text);
    struct bytes pem;
    struct error error;
    if (text_equal(path, "-") || !*text) {
        reader_fail(reader, item, "must be PEM text or the path of a file");
        return NULL;
    }
    if (!file_read(reader->arena, path, MAX_PEM_BYTES, &pem, &error)) {
        reader_fail(reader, item, "is neither PEM text nor a readable file: %s", error.text);
        return NULL;
    }
    *ARENA_PUSH(reader->arena, policy->files.items, policy->files.count) = path;
    return pem.data;
}

static bool is_signing_key(const struct bytes *der)
{
    const unsigned char *at = (const unsigned char *)der->data;
    EVP_PKEY *key = d2i_PUBKEY(NULL, &at, (long)der->length);
    bool usable = key && (EVP_PKEY_is_a(key, "EC") || EVP_PKEY_is_a(key, "RSA"));
    EVP_PKEY_free(key);
    return usable;
}

static bool is_certificate(const struct bytes *der)
{
    const unsigned char *at = (const unsigned char *)der->data;
    X509 *certificate = d2i_X509(NULL, &at, (long)der->length);
    X509_free(certificate);
    return certificate != NULL;
}

struct pem_list {
    const char *key;   /* in the policy */
    const char *label; /* after BEGIN */
    const char *description;
    bool (*is_valid)(const struct bytes *der);
    struct bytes *blocks;
    size_t count;
};

/* Every block must be read: a key that is skipped in silence would deny what it has signed. */
static void read_blocks(struct reader *reader, const cJSON *item, const char *pem,
                        struct pem_list *list)
{
    const char *begin = arena_printf(reader->arena, "%s%s-----", pem_start, list->label);
    const char *end = arena_printf(reader->arena, "-----END %s-----", list->label);
    const char *at = strstr(pem, pem_start);
    if (!at)
        reader_fail(reader, item, "holds no \"%s\" block", begin);
    for (; at && !reader->failed; at = strstr(at + 1, pem_start)) {
        const char *stop = text_starts_with(at, begin) ? strstr(at + strlen(begin), end) : NULL;
        const char *body = stop ? at + strlen(begin) : NULL;
        struct bytes der;
        if (body &&
            base64_decode(reader->arena, arena_strndup(reader->arena, body, (size_t)(stop - body)),
                          &der) &&
            list->is_valid(&der))
            *ARENA_PUSH(reader->arena, list->blocks, list->count) = der;
        else if (strstr(at, "PRIVATE KEY-----"))
            reader_fail(reader, item, "holds a private key; give %s", list->description);
        else
            reader_fail(reader, item, "holds a block that is not %s", list->description);
    }
    ERR_clear_error();
}

static void read_pem_list(struct reader *reader, const cJSON *node, struct policy *policy,
                          struct pem_list *list)
{
    JSON_EACH (item, read_array(reader, node, list->key)) {
        const char *pem = read_pem(reader, item, policy);
        if (pem)
            read_blocks(reader, item, pem, list);
    }
}

static const char *pem_text(struct arena *arena, const struct pem_list *list)
{
    BIO *out = must(BIO_new(BIO_s_mem()));
    for (size_t i = 0; i < list->count; i++)
        PEM_write_bio(out, list->label, "", (const unsigned char *)list->blocks[i].data,
                      (long)list->blocks[i].length);
    char *data = NULL;
    long length = BIO_get_mem_data(out, &data);
    const char *text = length > 0 ? arena_strndup(arena, data, (size_t)length) : "";
    BIO_free(out);
    return text;
}

const struct image_policy *images_read(struct reader *reader, const cJSON *node,
                                       struct policy *policy)
{
    struct arena *arena = reader->arena;
    struct image_policy *images = ARENA_NEW(arena, struct image_policy, 1);
    images->fingerprint = "";
    if (!node)
        return images;
    read_known_keys(
        reader, node,
        WORDS("registries", "plainHttp", "cosignKeys", "certificateAuthorities", "pullSecrets"));
    images->registries = read_hosts(reader, node, "registries", NULL);
    images->plain_http = read_hosts(reader, node, "plainHttp", &images->registries);
    images->pull_secrets = read_pull_secrets(reader, node);

    struct pem_list keys = {.key = "cosignKeys",
                            .label = "PUBLIC KEY",
                            .description = "an ECDSA or RSA public key, such as cosign.pub",
                            .is_valid = is_signing_key};
    struct pem_list authorities = {.key = "certificateAuthorities",
                                   .label = "CERTIFICATE",
                                   .description = "a certificate",
                                   .is_valid = is_certificate};
    read_pem_list(reader, node, policy, &keys);
    read_pem_list(reader, node, policy, &authorities);
    images->keys = keys.blocks;
    images->key_count = keys.count;
    images->authorities = authorities.count ? pem_text(arena, &authorities) : NULL;

    const char *all =
        arena_printf(arena, "%s\n%s\n%s\n%s%s", strings_join(arena, &images->registries, " "),
                     strings_join(arena, &images->plain_http, " "),
                     strings_join(arena, &images->pull_secrets, " "), pem_text(arena, &keys),
                     authorities.count ? images->authorities : "");
    images->fingerprint = digest_hex(arena, "sha256", all, strlen(all));
    return images;
}

const char *images_lack(const struct image_policy *images, bool needs_keys)
{
    bool lacks_keys = needs_keys && images->key_count == 0;
    if (images->registries.count > 0)
        return lacks_keys ? KEYS_TO_ADD : NULL;
    return lacks_keys ? REGISTRIES_TO_ADD " and " KEYS_TO_ADD : REGISTRIES_TO_ADD;
}
