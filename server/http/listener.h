/* The TLS server: a thread a connection, so that a slow handler or client delays no other. */
#pragma once

#include "server/http/body.h"
#include "server/http/connections.h"
#include "server/http/handler.h"
#include "server/http/tls.h"

/* What a route's caller must show. */
struct caller {
    bool has_certificate;
    enum authority authority; /* that signed it */
    const char *token_file;   /* may be NULL */
};

struct route {
    const char *path;
    route_handler *handle;
    void *context;
    struct body_budget *bodies;  /* a POST route has one; without it the route takes GET */
    const struct caller *caller; /* NULL for anyone */
    const char *content_type;    /* NULL for JSON */
};

struct listener;

/* Binds "HOST:PORT", where the host may be empty and the port 0. Retains `tls`. */
struct listener *listener_open(const char *address, struct tls *tls,
                               const struct connection_limits *limits, struct error *error);
/* The address as bound. */
const char *listener_address(const struct listener *listener);
/* The routes are not copied. */
bool listener_start(struct listener *listener, const struct route *routes, size_t count,
                    struct error *error);

/* New connections use it at once, and old ones close after their next reply. */
void listener_set_tls(struct listener *listener, struct tls *tls);
/* From now on each reply closes its connection, so that clients move to another replica. */
void listener_shed(struct listener *listener);
/* Stops accepting, and waits for the requests under way. Accepts NULL. */
void listener_close(struct listener *listener);
