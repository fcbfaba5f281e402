#include "server/http/exchange.h"

#include "base/clock.h"
#include "base/format/json.h"
#include "base/format/log.h"
#include "base/text.h"
#include "server/http/metrics.h"
#include "server/http/token.h"

#include <stdio_ext.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT (10 * SECOND)
#define LONGEST_TIMEOUT (30 * SECOND)
#define LONGEST_MARGIN SECOND

enum {
    HTTP_TOO_LARGE = 413, /* libmicrohttpd has renamed its constant twice */
    /* A client that is still sending sees a reset and not our reply, so hear a small body out. */
    LARGEST_DISCARDED = 1 << 20
};

METRIC(requests, .name = "topogate_http_requests_total", .type = METRIC_COUNTER,
       .help = "Requests answered, by route and HTTP status.", .labels = {"route", "code"});
METRIC(durations, .name = "topogate_http_request_duration_seconds", .type = METRIC_HISTOGRAM,
       .help = "Time from a request's headers to its reply, by route.", .labels = {"route"});

static int64_t deadline_of(struct MHD_Connection *mhd)
{
    const char *given = MHD_lookup_connection_value(mhd, MHD_GET_ARGUMENT_KIND, "timeout");
    int64_t timeout = 0;
    if (!given || !duration_parse(given, &timeout) || timeout == 0)
        timeout = DEFAULT_TIMEOUT;
    timeout = timeout < LONGEST_TIMEOUT ? timeout : LONGEST_TIMEOUT;
    int64_t margin = timeout / 4 < LONGEST_MARGIN ? timeout / 4 : LONGEST_MARGIN;
    return clock_monotonic() + timeout - margin;
}

static size_t declared_length(struct MHD_Connection *mhd)
{
    const char *text =
        MHD_lookup_connection_value(mhd, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return text ? strtoull(text, NULL, 10) : 0;
}

static bool is_trusted(struct client *client, enum authority authority)
{
    bool *trusted = &client->trusted[authority];
    if (*trusted)
        return true;
    gnutls_session_t session =
        MHD_get_connection_info(client->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    *trusted = tls_trusts_client(client->tls, authority, session, &client->cause);
    if (!*trusted)
        log_warn("client refused", "route", client->route->path, "error", client->cause.text);
    return *trusted;
}

static bool has_token(const struct client *client, const char *file)
{
    return token_is_in(
        MHD_lookup_connection_value(client->mhd, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION),
        file);
}

static int refuse(struct client *client, int status, const char *reason, const char *cause)
{
    if (reason)
        http_count_refusal(reason);
    if (cause)
        error_format(&client->cause, "%s", cause);
    return status;
}

static int refuse_for_memory(struct client *client)
{
    return refuse(client, MHD_HTTP_SERVICE_UNAVAILABLE, "memory",
                  "too many large requests are under way; try again");
}

/* The status with which to refuse the request by its headers, or 0. */
static int screen(struct client *client, const char *method)
{
    const struct route *route = client->route;
    if (!route)
        return refuse(client, MHD_HTTP_NOT_FOUND, NULL, "no such route");
    if (route->bodies ? !text_equal(method, "POST")
                      : !text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return refuse(client, MHD_HTTP_METHOD_NOT_ALLOWED, NULL,
                      route->bodies ? "this route takes POST" : "this route takes GET");
    const struct caller *caller = route->caller;
    if (caller && caller->has_certificate && !is_trusted(client, caller->authority))
        return refuse(client, MHD_HTTP_FORBIDDEN, "certificate", NULL);
    if (caller && caller->token_file && !has_token(client, caller->token_file))
        return refuse(client, MHD_HTTP_UNAUTHORIZED, "token",
                      "this route needs the bearer token of --metrics-token; the chart keeps it in "
                      "the Secret topogate-metrics");
    size_t largest = route->bodies ? route->bodies->largest : 0;
    if (client->body.declared > largest) {
        error_format(&client->cause, "the body is larger than this route's limit of %zu bytes",
                     largest);
        return refuse(client, HTTP_TOO_LARGE, "size", NULL);
    }
    return route->bodies && !body_would_fit(&client->body) ? refuse_for_memory(client) : 0;
}

enum MHD_Result exchange_begin(struct client *client, const struct route *route, const char *method)
{
    connection_enter(client->connection, PHASE_TRANSFER);
    client->route = route;
    client->started = clock_seconds();
    client->deadline = deadline_of(client->mhd);
    client->body =
        (struct body){route ? route->bodies : NULL, declared_length(client->mhd), .data = NULL};
    client->received = 0;
    client->refusal = screen(client, method);
    return client->refusal && client->body.declared > LARGEST_DISCARDED ? exchange_reply(client)
                                                                        : MHD_YES;
}

enum MHD_Result exchange_receive(struct client *client, const char *data, size_t length)
{
    /*
     * libmicrohttpd cannot reply in the middle of a body, so a chunked one past the limit is cut.
     */
    client->received += length;
    const struct body_budget *budget = client->body.budget;
    if (client->received > (budget ? budget->largest : LARGEST_DISCARDED)) {
        http_count_refusal("size");
        return MHD_NO;
    }
    if (budget && !client->refusal && !body_append(&client->body, data, length)) {
        client->refusal = refuse_for_memory(client);
        body_free(&client->body);
    }
    return MHD_YES;
}

/* The status with which to refuse a whole body before it is parsed, or 0. */
static int screen_values(struct client *client, const char **problem)
{
    struct body *body = &client->body;
    size_t count = body_count_values(body);
    if (count && count > body->budget->total_values) {
        error_format(&client->cause, "the JSON has more values than the limit of %zu",
                     body->budget->total_values);
        *problem = client->cause.text;
        if (body->budget->outline_depth) {
            struct arena scratch = {0};
            memcpy(body->data,
                   json_text_emptied(&scratch, body->data, body->length,
                                     body->budget->outline_depth, NULL),
                   body->length);
            arena_free(&scratch);
            count = body_count_values(body);
        }
        if (count > body->budget->total_values)
            return refuse(client, MHD_HTTP_BAD_REQUEST, "size", NULL);
    }
    return body_take_values(&client->body, count) ? 0 : refuse_for_memory(client);
}

static int handle(struct client *client, FILE *out)
{
    const char *problem = NULL;
    if (!client->refusal)
        client->refusal = screen_values(client, &problem);
    if (client->refusal)
        return http_error(out, client->refusal, client->cause.text);
    struct arena arena = {0};
    struct request request = {&arena, client->body.data ? client->body.data : "",
                              client->body.length, client->deadline, problem};
    int status = client->route->handle(client->route->context, &request, out);
    arena_free(&arena);
    return status;
}

static void add_headers(const struct client *client, struct MHD_Response *response)
{
    const struct route *route = client->route;
    const char *type = route && !client->refusal ? route->content_type : NULL;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            type ? type : "application/json");
    if (route && client->refusal == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW,
                                route->bodies ? "POST" : "GET, HEAD");
    if (client->refusal == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (client->closing || client->refusal)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
}

enum MHD_Result exchange_reply(struct client *client)
{
    connection_enter(client->connection, PHASE_HANDLING);
    char *text = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&text, &length));
    __fsetlocking(out, FSETLOCKING_BYCALLER);
    int status = handle(client, out);
    body_return_values(&client->body);
    must(fclose(out) == 0 ? text : NULL);
    connection_enter(client->connection, PHASE_TRANSFER);

    const char *path = client->route ? client->route->path : "other";
    char code[16];
    snprintf(code, sizeof code, "%d", status);
    metric_add(&requests, LABELS(path, code), 1);
    metric_observe(&durations, LABELS(path), clock_seconds() - client->started);

    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(length, text, MHD_RESPMEM_MUST_FREE));
    add_headers(client, response);
    enum MHD_Result result = MHD_queue_response(client->mhd, (unsigned)status, response);
    MHD_destroy_response(response);
    return result;
}

/* The body stays charged until here, as a reply that waits for its reader may be as large. */
void exchange_end(struct client *client)
{
    body_free(&client->body);
    connection_enter(client->connection, PHASE_IDLE);
}
