/* One request and its reply, from libmicrohttpd's callbacks to a route. For listener.c alone. */
#pragma once

#include "server/http/listener.h"

#include <microhttpd.h>

/* A connection's state. It carries one request at a time. */
struct client {
    struct MHD_Connection *mhd;
    struct connection *connection;
    struct tls *tls;
    bool trusted[AUTHORITY_COUNT]; /* its certificate has been verified */
    bool closing;                  /* after this reply */

    const struct route *route; /* NULL for an unknown path */
    double started;
    int64_t deadline;
    struct body body;
    size_t received;
    int refusal; /* the status to answer with in place of the handler's, or 0 */
    struct error cause;
};

enum MHD_Result exchange_begin(struct client *client, const struct route *route,
                               const char *method);
enum MHD_Result exchange_receive(struct client *client, const char *data, size_t length);
enum MHD_Result exchange_reply(struct client *client);
void exchange_end(struct client *client);
