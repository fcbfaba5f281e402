#include "server/http/connections.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/stop.h"
#include "server/http/handler.h"
#include "server/http/metrics.h"

#include <net/if.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <uthash.h>
#include <utlist.h>

#define SWEEP_INTERVAL (SECOND / 4)
#define FIRST_REQUEST_GRACE SECOND

METRIC(open_connections, .name = "topogate_http_connections", .type = METRIC_GAUGE,
       .help = "Open client connections.");

/* An address with open connections. */
struct peer {
    char address[INET6_ADDRSTRLEN + IF_NAMESIZE];
    int64_t count; /* of those not cut */
    UT_hash_handle hh;
};

struct connection {
    struct connections *owner;
    struct peer *peer; /* NULL once it is cut */
    int socket;
    _Atomic enum phase phase;
    _Atomic int64_t deadline;
    struct connection *prev;
    struct connection *next;
};

struct connections {
    struct connection_limits limits;
    pthread_mutex_t lock;
    struct connection *list;
    struct peer *peers;
    int64_t count; /* of those not cut */
    struct stop stop;
    pthread_t sweeper;
};

static void count_in(struct connection *connection, const char *address)
{
    struct connections *connections = connection->owner;
    HASH_FIND_STR(connections->peers, address, connection->peer);
    if (!connection->peer) {
        struct peer *peer = connection->peer = xcalloc(1, sizeof *peer);
        snprintf(peer->address, sizeof peer->address, "%s", address);
        HASH_ADD_STR(connections->peers, address, peer);
    }
    connection->peer->count++;
    connections->count++;
}

static void count_out(struct connection *connection)
{
    struct peer *peer = connection->peer;
    connection->peer = NULL;
    connection->owner->count--;
    if (--peer->count)
        return;
    HASH_DEL(connection->owner->peers, peer);
    free(peer);
}

/* The connection's thread then sees the end of its stream, and closes it. */
static void cut(struct connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    count_out(connection);
}

static void *sweep(void *context)
{
    struct connections *connections = context;
    while (!stop_wait(&connections->stop, SWEEP_INTERVAL)) {
        int64_t now = clock_monotonic();
        pthread_mutex_lock(&connections->lock);
        for (struct connection *each = connections->list; each; each = each->next) {
            if (!each->peer || each->deadline > now)
                continue;
            if (each->phase != PHASE_IDLE)
                http_count_refusal("slow");
            cut(each);
        }
        pthread_mutex_unlock(&connections->lock);
    }
    return NULL;
}

struct connections *connections_new(const struct connection_limits *limits)
{
    struct connections *connections = xcalloc(1, sizeof *connections);
    *connections = (struct connections){
        .limits = *limits, .lock = PTHREAD_MUTEX_INITIALIZER, .stop = stop_open()};
    return must(pthread_create(&connections->sweeper, NULL, sweep, connections) == 0 ? connections
                                                                                     : NULL);
}

void connections_free(struct connections *connections)
{
    stop_raise(&connections->stop);
    pthread_join(connections->sweeper, NULL);
    stop_close(&connections->stop);
    free(connections);
}

/* One that is being answered has no deadline, and so is the last of its address to go. */
static bool goes_before(const struct connection *one, const struct connection *other)
{
    return one->peer->count != other->peer->count ? one->peer->count > other->peer->count
                                                  : one->deadline < other->deadline;
}

/*
 * Refusing the newcomer would let a client that holds connections open lock the API server out, and
 * closing the oldest would let one that keeps opening them do so.
 */
static void make_room(struct connections *connections, struct connection *newcomer)
{
    struct connection *victim = NULL;
    for (struct connection *each = connections->list; each; each = each->next)
        if (each->peer && (!victim || goes_before(each, victim)))
            victim = each;
    bool keeps_its_place = !victim || (victim->phase == PHASE_HANDLING &&
                                       victim->peer->count <= newcomer->peer->count);
    http_count_refusal("connections");
    cut(keeps_its_place ? newcomer : victim);
}

struct connection *connection_add(struct connections *connections, int socket)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->owner = connections;
    connection->socket = socket;
    connection_enter(connection, PHASE_NEW);
    struct sockaddr_storage from = {0};
    socklen_t length = sizeof from;
    char address[sizeof connection->peer->address] = "";
    if (getpeername(socket, (struct sockaddr *)&from, &length) == 0)
        getnameinfo((struct sockaddr *)&from, length, address, sizeof address, NULL, 0,
                    NI_NUMERICHOST);
    pthread_mutex_lock(&connections->lock);
    count_in(connection, address);
    if (connections->count > connections->limits.count)
        make_room(connections, connection);
    DL_APPEND(connections->list, connection);
    pthread_mutex_unlock(&connections->lock);
    metric_add(&open_connections, NULL, 1);
    return connection;
}

void connection_remove(struct connection *connection)
{
    struct connections *connections = connection->owner;
    pthread_mutex_lock(&connections->lock);
    DL_DELETE(connections->list, connection);
    if (connection->peer)
        count_out(connection);
    pthread_mutex_unlock(&connections->lock);
    metric_add(&open_connections, NULL, -1);
    free(connection);
}

void connection_enter(struct connection *connection, enum phase phase)
{
    const struct connection_limits *limits = &connection->owner->limits;
    int64_t allowed = phase == PHASE_IDLE ? limits->idle_timeout : limits->request_timeout;
    connection->deadline = phase == PHASE_HANDLING ? NEVER : clock_monotonic() + allowed;
    connection->phase = phase;
}

size_t connections_busy(struct connections *connections)
{
    int64_t fresh = clock_monotonic() - FIRST_REQUEST_GRACE + connections->limits.request_timeout;
    size_t busy = 0;
    pthread_mutex_lock(&connections->lock);
    for (const struct connection *each = connections->list; each; each = each->next)
        busy += each->peer &&
                (each->phase == PHASE_NEW ? each->deadline > fresh : each->phase != PHASE_IDLE);
    pthread_mutex_unlock(&connections->lock);
    return busy;
}
