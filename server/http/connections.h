/*
 * The open connections and their deadlines. libmicrohttpd's own timeout starts anew with each byte,
 * so it cannot end a client that drips. Thread-safe.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct connection_limits {
    int64_t count;           /* past it, the address that holds the most loses one */
    int64_t request_timeout; /* for the first headers, for a body, and for taking a reply */
    int64_t idle_timeout;    /* from one reply to the end of the next request's headers */
};

enum phase {
    PHASE_NEW,
    PHASE_TRANSFER,
    PHASE_HANDLING, /* has no deadline */
    PHASE_IDLE,
};

struct connections;
struct connection;

struct connections *connections_new(const struct connection_limits *limits);
void connections_free(struct connections *connections); /* after the last has been removed */

/* The socket must stay open until the connection is removed. */
struct connection *connection_add(struct connections *connections, int socket);
void connection_remove(struct connection *connection);
void connection_enter(struct connection *connection, enum phase phase);

/* How many are in the middle of a request, or were accepted within the last moment. */
size_t connections_busy(struct connections *connections);
