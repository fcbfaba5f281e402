#include "server/service.h"

#include "admit/checks/environment.h"
#include "base/clock.h"
#include "base/format/log.h"
#include "planner/cache/cache.h"
#include "server/http/listener.h"
#include "server/http/metrics.h"
#include "server/planner/extender_routes.h"
#include "server/planner/loop.h"
#include "server/probes.h"
#include "server/reload.h"
#include "server/webhook/handlers.h"

#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#define TRIM_EVERY (10 * SECOND)
#define LEASE_NAME "topogate"
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

METRIC(leading, .name = "topogate_leader", .type = METRIC_GAUGE,
       .help = "1 on the replica that plans.");
METRIC(expiry, .name = "topogate_certificate_expiry_timestamp_seconds", .type = METRIC_GAUGE,
       .help = "When the serving certificate in force expires.");

/* An update carries two objects of up to 3 MiB each, which JSON's escapes make larger. */
static struct body_budget admission_bodies = {.ordinary = 64 << 10,
                                              .largest = 16 << 20,
                                              .total_bytes = 32 << 20,
                                              .total_values = 1000000,
                                              .outline_depth = 2 /* that of a review's uid */};
/* Without nodeCacheCapable, a request carries whole Nodes: 5,000 of 30 KB each fit. */
static struct body_budget scheduler_bodies = {
    .ordinary = 512 << 10, .largest = 160 << 20, .total_bytes = 192 << 20, .total_values = 5000000};

static const struct caller scheduler = {.has_certificate = true, .authority = AUTHORITY_SCHEDULER};
static const struct caller api_server = {.has_certificate = true,
                                         .authority = AUTHORITY_API_SERVER};

struct service {
    const struct service_options *options;
    struct arena arena;
    const char *namespace;
    const struct policy *policy;
    struct tls *tls;
    struct reload policy_reload;
    struct reload tls_reload;
    struct caller scraper;

    struct listener *listener;
    struct planner *planner;
    struct admission *admission;
    struct lease *lease;
    struct probes probes;
};

static void watch_cluster(struct service *service, struct arena *arena, struct kinds planned,
                          struct kinds evidence)
{
    struct event_handler planner = planner_handler(service->planner);
    struct event_handler admission = admission_handler(service->admission);
    struct subscription *all = NULL;
    size_t count = 0;
    /* Admission comes first, as the planner's handler may block. */
    for (size_t i = 0; i < evidence.count; i++)
        if (lookups_may_read(evidence.items[i], NULL))
            *ARENA_PUSH(arena, all, count) = (struct subscription){evidence.items[i], admission,
                                                                   .forbidden = FORBIDDEN_UNLISTED};
    for (size_t i = 0; i < planned.count; i++)
        *ARENA_PUSH(arena, all, count) = (struct subscription){
            planned.items[i], planner,
            .forbidden = kind_is_essential(planned.items[i]) ? FORBIDDEN_BLOCKS : FORBIDDEN_EMPTY};
    *ARENA_PUSH(arena, all, count) = (struct subscription){
        &ledger_secret_kind, planner, service->namespace, LEDGER_SECRET_NAME, FORBIDDEN_BLOCKS};
    informers_set(service->probes.informers, all, count);
}

/* Feeds the planner and admission with the kinds that the policy in force needs. */
static bool connect_cluster(struct service *service, struct error *error)
{
    const struct service_options *options = service->options;
    struct arena arena = {0};
    struct kinds planned = kinds_to_watch(&arena, service->policy);
    struct kinds evidence = admission_kinds(&arena, service->policy);
    bool ok = true;
    if (options->kube) {
        watch_cluster(service, &arena, planned, evidence);
    } else if (options->load_offline) {
        struct event_handler planner = planner_handler(service->planner);
        ok = options->load_offline(options->context, evidence,
                                   admission_handler(service->admission), error) &&
             options->load_offline(options->context, planned, planner, error);
    }
    arena_free(&arena);
    if (options->webhook_scope)
        admission_check_scope(service->admission, options->webhook_scope);
    return ok;
}

static bool load_policy_from(struct service *service, const struct strings *paths,
                             struct error *error)
{
    const struct policy *policy = policy_load(paths, error);
    if (!policy)
        return false;
    const struct policy *old = service->policy;
    service->policy = policy;
    service->policy_reload.included = &policy->files;
    if (old) {
        admission_set_policy(service->admission, policy);
        planner_set_policy(service->planner, policy);
        if (!connect_cluster(service, error))
            log_error("cannot read the cluster's files again", "error", error->text);
    }
    policy_release(old);
    return true;
}

static bool load_policy(void *context, struct error *error)
{
    struct service *service = context;
    return load_policy_from(service, &service->options->policy_paths, error);
}

static bool load_fallback_policy(void *context, struct error *error)
{
    struct service *service = context;
    const struct strings *paths = &service->options->fallback_policy_paths;
    return paths->count && load_policy_from(service, paths, error);
}

static bool load_tls(void *context, struct error *error)
{
    struct service *service = context;
    struct tls *tls = tls_load(&service->options->tls, error);
    if (!tls)
        return false;
    if (service->listener)
        listener_set_tls(service->listener, tls);
    tls_release(service->tls);
    service->tls = tls;
    metric_set(&expiry, NULL, (double)tls_expiry(tls) / SECOND);
    return true;
}

static void watch_file(struct service *service, struct reload *reload, const char *path)
{
    if (path)
        *ARENA_PUSH(&service->arena, reload->paths.items, reload->paths.count) = path;
}

static bool load_files(struct service *service, struct error *error)
{
    const struct service_options *options = service->options;
    struct reload *policy = &service->policy_reload;
    *policy = (struct reload){.what = "policy", .load = load_policy, .context = service};
    policy->load_fallback = load_fallback_policy;
    for (size_t i = 0; i < options->policy_paths.count; i++)
        watch_file(service, policy, options->policy_paths.items[i]);
    watch_file(service, policy, options->webhook_scope);

    struct reload *tls = &service->tls_reload;
    *tls = (struct reload){.what = "certificates", .load = load_tls, .context = service};
    watch_file(service, tls, options->tls.certificate);
    watch_file(service, tls, options->tls.key);
    for (size_t i = 0; i < AUTHORITY_COUNT; i++)
        watch_file(service, tls, options->tls.authorities[i]);
    return reload_start(policy, error) && reload_start(tls, error);
}

static void set_leader(void *context, bool leader)
{
    planner_set_leader(((struct service *)context)->planner, leader);
    metric_set(&leading, NULL, leader);
}

static void note_renewal(void *context, int64_t time, bool ours)
{
    planner_note_renewal(((struct service *)context)->planner, time, ours);
}

static void start_election(struct service *service)
{
    char node[HOST_NAME_MAX + 1] = "";
    gethostname(node, HOST_NAME_MAX);
    struct lease_options lease = service->options->lease;
    lease.namespace = service->namespace;
    lease.name = LEASE_NAME;
    if (!lease.identity)
        lease.identity =
            arena_printf(&service->arena, "%s_%s", node, listener_address(service->listener));
    lease.on_change = set_leader;
    lease.on_renewal = note_renewal;
    lease.context = service;
    service->lease = lease_start(service->options->kube, &lease);
}

static bool start_routes(struct service *service, struct error *error)
{
    service->scraper.token_file = service->options->metrics_token;
    const struct route routes[] = {
        {"/filter", route_filter, service->planner, &scheduler_bodies, &scheduler, NULL},
        {"/prioritize", route_prioritize, service->planner, &scheduler_bodies, &scheduler, NULL},
        {"/preempt", route_preempt, service->planner, &scheduler_bodies, &scheduler, NULL},
        {"/filter-gpu-pods", route_filter_gpu_pods, service->planner, &scheduler_bodies, &scheduler,
         NULL},
        {"/preempt-gpu-pods", route_preempt_gpu_pods, service->planner, &scheduler_bodies,
         &scheduler, NULL},
        {"/admit", admission_admit, service->admission, &admission_bodies, &api_server, NULL},
        {"/mutate", admission_mutate, service->admission, &admission_bodies, &api_server, NULL},
        {"/healthz", probes_alive, &service->probes, NULL, NULL, PLAIN_TEXT},
        {"/readyz", probes_ready, &service->probes, NULL, NULL, PLAIN_TEXT},
        {"/policy-digest", reload_report, &service->policy_reload, NULL, NULL, NULL},
        {"/metrics", probes_metrics, &service->probes, NULL, &service->scraper, PROMETHEUS_TEXT},
    };
    struct route *kept = ARENA_NEW(&service->arena, struct route, COUNT(routes));
    return listener_start(service->listener, memcpy(kept, routes, sizeof routes), COUNT(routes),
                          error);
}

static bool start(struct service *service, struct error *error)
{
    const struct service_options *options = service->options;
    struct kube *kube = options->kube;
    if (!load_files(service, error))
        return false;
    service->listener = listener_open(options->listen, service->tls, &options->limits, error);
    if (!service->listener)
        return false;

    service->namespace = options->lease.namespace       ? options->lease.namespace
                         : kube && kube_namespace(kube) ? kube_namespace(kube)
                                                        : "kube-system";
    if (kube && !strings_contain(&options->config_map_namespaces, "*"))
        lookups_confine(&settings_map_kind, options->config_map_namespaces);
    service->planner = planner_start(kube, service->namespace, service->policy);
    service->admission = admission_new(kube, service->policy);
    admission_set_planner(service->admission,
                          (struct planner_questions){planner_is_member, planner_wants_gate,
                                                     planner_route, service->planner});
    service->probes.planner = service->planner;
    service->probes.offline = options->load_offline != NULL;
    service->probes.informers = kube ? informers_new(kube, options->watch_timeout) : NULL;
    if (!connect_cluster(service, error))
        return false;
    if (kube)
        start_election(service);
    else if (options->load_offline)
        set_leader(service, true);
    else
        log_warn("no cluster: serving admission only; give --kubeconfig or --cluster");

    if (!start_routes(service, error))
        return false;
    log_info("listening", "address", listener_address(service->listener), "version",
             TOPOGATE_VERSION, "namespace", kube ? service->namespace : NULL);
    return true;
}

static void stop(struct service *service)
{
    lease_stop(service->lease);
    listener_close(service->listener);
    informers_free(service->probes.informers);
    if (service->planner) {
        planner_stop(service->planner);
        admission_free(service->admission);
    }
    tls_release(service->tls);
    policy_release(service->policy);
    arena_free(&service->arena);
}

static bool is_signalled(const sigset_t *signals, int64_t within)
{
    struct timespec timeout = {within / SECOND, within % SECOND * 1000000};
    return sigtimedwait(signals, NULL, &timeout) > 0;
}

/* A Service sends requests for a while after its pod is told to end. */
static void drain(struct service *service, const sigset_t *signals)
{
    log_info("shutting down");
    service->probes.stopping = true;
    listener_shed(service->listener);
    lease_stop(service->lease);
    service->lease = NULL;
    planner_close_accounts(service->planner);
    is_signalled(signals, service->options->shutdown_delay);
}

bool service_run(const struct service_options *options, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN); /* some send it for a reload, which needs no signal */

    struct service service = {.options = options};
    bool started = start(&service, error);
    int64_t trim_at = 0;
    while (started && !is_signalled(&signals, RELOAD_INTERVAL)) {
        probes_update(&service.probes);
        planner_close_accounts(service.planner);
        reload_poll(&service.tls_reload);
        reload_poll(&service.policy_reload);
        /* free() gives back only the end of the heap. */
        if (clock_monotonic() >= trim_at) {
            malloc_trim(0);
            trim_at = clock_monotonic() + TRIM_EVERY;
        }
    }
    if (started)
        drain(&service, &signals);
    stop(&service);
    return started;
}
