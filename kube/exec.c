/* The client.authentication.k8s.io protocol of gke-gcloud-auth-plugin, `aws eks` and kubelogin. */
#include "base/base64.h"
#include "base/clock.h"
#include "base/reader.h"
#include "kube/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT (2 * MINUTE) /* a person may have to sign in */

enum {
    LARGEST_OUTPUT = 1 << 20
};

static const char *exec_info(const struct kube_config *config, struct arena *arena,
                             const char *authority)
{
    cJSON *info = cJSON_CreateObject();
    cJSON_AddStringToObject(info, "apiVersion", config->exec.api_version);
    cJSON_AddStringToObject(info, "kind", "ExecCredential");
    cJSON *spec = cJSON_AddObjectToObject(info, "spec");
    cJSON_AddFalseToObject(spec, "interactive");
    if (config->exec.wants_cluster) {
        cJSON *cluster = cJSON_AddObjectToObject(spec, "cluster");
        cJSON_AddStringToObject(cluster, "server", config->server);
        cJSON_AddBoolToObject(cluster, "insecure-skip-tls-verify", config->insecure);
        if (config->server_name)
            cJSON_AddStringToObject(cluster, "tls-server-name", config->server_name);
        if (config->proxy)
            cJSON_AddStringToObject(cluster, "proxy-url", config->proxy);
        if (authority)
            cJSON_AddStringToObject(cluster, "certificate-authority-data",
                                    base64_encode(arena, authority, strlen(authority)));
    }
    char *text = json_print(info);
    const char *variable = arena_printf(arena, "KUBERNETES_EXEC_INFO=%s", text);
    free(text);
    return variable;
}

static void add_unless_set(struct arena *arena, struct strings *env, const char *variable)
{
    size_t length = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < env->count; i++)
        if (strncmp(env->items[i], variable, length) == 0)
            return;
    *ARENA_PUSH(arena, env->items, env->count) = variable;
}

/* Gives 0, or an errno. */
static int spawn(const struct exec_plugin *plugin, struct arena *arena, const char *info,
                 int output, pid_t *child)
{
    struct strings env = {0};
    add_unless_set(arena, &env, info);
    for (size_t i = plugin->env.count; i-- > 0;)
        add_unless_set(arena, &env, plugin->env.items[i]);
    for (char **variable = environ; *variable; variable++)
        add_unless_set(arena, &env, *variable);
    *ARENA_PUSH(arena, env.items, env.count) = NULL;
    char **argv = memcpy(ARENA_NEW(arena, char *, plugin->argv.count + 1), plugin->argv.items,
                         plugin->argv.count * sizeof *argv);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    /* The server blocks the signals that end it, and a child would inherit that. */
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(child, argv[0], &actions, &attributes, argv, (char **)env.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* False if the output did not end within the limits. */
static bool collect(int input, struct bytes *output)
{
    int64_t deadline = clock_monotonic() + TIME_LIMIT;
    for (int64_t left; (left = deadline - clock_monotonic()) > 0;) {
        if (poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, (int)left) <= 0)
            continue;
        ssize_t got = read(input, output->data + output->length, LARGEST_OUTPUT - output->length);
        if (got <= 0)
            return got == 0 && output->length < LARGEST_OUTPUT;
        output->length += (size_t)got;
    }
    return false;
}

static bool run(const struct exec_plugin *plugin, struct arena *arena, const char *info,
                struct bytes *output, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(error, "%m");
    pid_t child = 0;
    int failure = spawn(plugin, arena, info, ends[1], &child);
    close(ends[1]);
    bool ended = !failure && collect(ends[0], output);
    close(ends[0]);
    if (failure)
        return error_set(error, "%s%s%s", strerror(failure), plugin->install_hint ? ". " : "",
                         plugin->install_hint ? plugin->install_hint : "");
    if (!ended)
        kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    if (!ended)
        return error_set(error, "ran for more than %s, or printed more than %d bytes",
                         duration_format(TIME_LIMIT).text, LARGEST_OUTPUT);
    if (WIFSIGNALED(status))
        return error_set(error, "ended by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 || error_set(error, "exit status %d", WEXITSTATUS(status));
}

static bool read_answer(struct arena *arena, const cJSON *answer, struct credentials *credentials,
                        int64_t *expires, struct error *error)
{
    struct reader reader = {.root = answer, .arena = arena, .error = error};
    const cJSON *status = read_object(&reader, as_object(&reader, answer), "status");
    credentials->token = read_string(&reader, status, "token");
    credentials->certificate = read_string(&reader, status, "clientCertificateData");
    credentials->key = read_string(&reader, status, "clientKeyData");
    *expires = read_time(&reader, status, "expirationTimestamp", NEVER);
    if (reader.failed)
        return false;
    return credentials->token || (credentials->certificate && credentials->key) ||
           error_set(error, "gave neither a token nor a client certificate with its key");
}

bool exec_plugin_run(const struct kube_config *config, struct arena *arena,
                     struct credentials *credentials, int64_t *expires, struct error *error)
{
    struct arena scratch = {0};
    struct bytes output = {ARENA_NEW(&scratch, char, LARGEST_OUTPUT), 0};
    const char *info = exec_info(config, &scratch, credentials->authority);
    const cJSON *answer = run(&config->exec, &scratch, info, &output, error)
                              ? json_parse(&scratch, output.data, output.length, error)
                              : NULL;
    bool ok = answer && read_answer(arena, answer, credentials, expires, error);
    arena_free(&scratch);
    return ok || error_wrap(error, "the credential plugin %s", config->exec.argv.items[0]);
}
