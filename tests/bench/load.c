/*
 * Sends one HTTP request over and over to a loopback port, and prints the latencies as JSON. Each
 * connection has a thread, and waits for a reply before it sends again. It speaks HTTP itself, as a
 * library's own cost would be in both sides of every ratio.
 *
 *   load PORT REQUEST_FILE EXPECTED_TEXT CONNECTIONS PAUSE_MICROSECONDS AUTHORITY CERTIFICATE KEY
 *
 * It prints "ready" once every connection has had a reply, and runs until its input ends.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LARGEST_MESSAGE = 8 << 20
};

struct load {
    int64_t port;
    int64_t pause;
    struct bytes request;
    const char *expected;
    SSL_CTX *tls;
    pthread_barrier_t connected;
    atomic_bool over;
};

struct client {
    struct load *load;
    pthread_t thread;
    struct arena arena;
    double *latencies;
    size_t count;
};

static SSL *connect_to(const struct load *load)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)load->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "cannot connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL *ssl = must(SSL_new(load->tls));
    SSL_set_fd(ssl, fd);
    SSL_set_read_ahead(ssl, 1);
    if (SSL_connect(ssl) != 1)
        errx(1, "the TLS handshake failed");
    return ssl;
}

static bool is_whole(const char *reply, size_t length)
{
    static const char header[] = "\r\nContent-Length:";
    const char *body = strstr(reply, "\r\n\r\n");
    if (!body)
        return false;
    const char *declared = memmem(reply, (size_t)(body - reply), header, strlen(header));
    if (!declared)
        return strcmp(reply + length - 7, "\r\n0\r\n\r\n") == 0;
    return reply + length >= body + 4 + strtoul(declared + strlen(header), NULL, 10);
}

/* Gives the seconds that it took. A wrong reply ends the program: an error is often fast. */
static double exchange(const struct load *load, SSL *ssl, char *reply)
{
    double began = clock_seconds();
    if (SSL_write(ssl, load->request.data, (int)load->request.length) <= 0)
        errx(1, "cannot send");
    size_t length = 0;
    do {
        size_t got = 0;
        if (!SSL_read_ex(ssl, reply + length, LARGEST_MESSAGE - 1 - length, &got))
            errx(1, "the reply was cut short");
        length += got;
        reply[length] = '\0';
    } while (!is_whole(reply, length));
    double took = clock_seconds() - began;
    if (!text_starts_with(reply, "HTTP/1.1 20") || !strstr(reply, load->expected))
        errx(1, "expected success and %s, but got:\n%.2000s", load->expected, reply);
    return took;
}

static void *run(void *context)
{
    struct client *client = context;
    struct load *load = client->load;
    char *reply = must(malloc(LARGEST_MESSAGE));
    SSL *ssl = connect_to(load);
    exchange(load, ssl, reply);
    pthread_barrier_wait(&load->connected);
    do {
        double took = exchange(load, ssl, reply);
        *ARENA_PUSH(&client->arena, client->latencies, client->count) = took;
        if (load->pause)
            usleep((useconds_t)load->pause);
    } while (!load->over);
    SSL_free(ssl);
    free(reply);
    return NULL;
}

static SSL_CTX *tls_settings(const char *authority, const char *certificate, const char *key)
{
    SSL_CTX *tls = must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    /* What Go's clients choose. */
    SSL_CTX_set_ciphersuites(tls, "TLS_AES_128_GCM_SHA256");
    if (!SSL_CTX_load_verify_file(tls, authority) ||
        !SSL_CTX_use_certificate_chain_file(tls, certificate) ||
        !SSL_CTX_use_PrivateKey_file(tls, key, SSL_FILETYPE_PEM))
        errx(2, "cannot read the certificates");
    return tls;
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct error error = {.text = "bad arguments"};
    struct load load = {0};
    int64_t connections = 0;
    if (argc != 9 || !text_to_int(argv[1], 1, UINT16_MAX, &load.port) ||
        !file_read(&arena, argv[2], LARGEST_MESSAGE, &load.request, &error) ||
        !text_to_int(argv[4], 1, 1000, &connections) ||
        !text_to_int(argv[5], 0, 1000000, &load.pause))
        errx(2, "%s", error.text);
    load.expected = argv[3];
    load.tls = tls_settings(argv[6], argv[7], argv[8]);

    pthread_barrier_init(&load.connected, NULL, (unsigned)connections + 1);
    struct client *clients = ARENA_NEW(&arena, struct client, (size_t)connections);
    for (struct client *client = clients; client < clients + connections; client++) {
        client->load = &load;
        if (pthread_create(&client->thread, NULL, run, client) != 0)
            errx(1, "cannot start a thread");
    }
    pthread_barrier_wait(&load.connected);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    load.over = true;

    for (struct client *client = clients; client < clients + connections; client++)
        pthread_join(client->thread, NULL);
    const char *separator = "[";
    for (struct client *client = clients; client < clients + connections; client++)
        for (size_t i = 0; i < client->count; i++, separator = ",")
            printf("%s%.4f", separator, client->latencies[i] * 1000);
    puts("]");
    return 0;
}
