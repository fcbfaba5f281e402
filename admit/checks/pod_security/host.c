/* Pod Security's controls on what a pod may reach of its node. */
#include "admit/checks/pod_security/pod_security.h"

void control_host_namespaces(struct check_context *context)
{
    if (!profile_is_implied(context))
        profile_expect_flag(context, &context->pod->spec, "hostNetwork", false);
    profile_expect_flag(context, &context->pod->spec, "hostPID", false);
    profile_expect_flag(context, &context->pod->spec, "hostIPC", false);
}

void control_host_ports(struct check_context *context)
{
    /* There, the API server makes a host port of every port. */
    if (context->pod->host_network && profile_is_implied(context))
        return;
    EACH (container, context->pod) {
        struct field_path field = {&container->field, "ports", 0, NULL};
        JSON_EACH (port, json_get(container->field.json, "ports")) {
            field.json = port;
            const cJSON *host_port = json_get(port, "hostPort");
            if (host_port && !(cJSON_IsNumber(host_port) && host_port->valuedouble == 0))
                profile_violation(context, &field, "hostPort", "forbids host ports; remove it");
            field.index++;
        }
    }
}

/* With a host, the kubelet would send these requests anywhere, from the node. */
void control_probe_hosts(struct check_context *context)
{
    static const char *const handlers[] = {"livenessProbe", "readinessProbe", "startupProbe",
                                           "lifecycle.postStart", "lifecycle.preStop"};
    EACH (container, context->pod)
        for (size_t i = 0; i < COUNT(handlers); i++) {
            struct field_path handler = {&container->field, handlers[i], -1,
                                         json_at(container->field.json, handlers[i])};
            profile_expect_text(context, &handler, "httpGet.host", WORDS(""));
            profile_expect_text(context, &handler, "tcpSocket.host", WORDS(""));
        }
}

static const char *host_path_advice(const struct gate *gate, const char *path)
{
    EACH (exception, gate)
        if (path && exception->access && strings_contain(&exception->host_paths, path))
            return exception->access == MOUNT_READ_ONLY
                       ? "set readOnly: true on each mount of this one"
                       : "mount this one only in the cloud's own sidecar, with readOnly: true and "
                         "recursiveReadOnly: Enabled";
    return "use a claim, an emptyDir or a device plugin";
}

void control_volumes(struct check_context *context)
{
    const char *const *restricted =
        WORDS("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image",
              "persistentVolumeClaim", "projected", "secret");
    EACH (volume, context->pod)
        if (json_get(volume->field.json, "hostPath"))
            profile_violation(context, &volume->field, "hostPath", "forbids host paths; %s",
                              host_path_advice(context->gate, volume->host_path));
        else if (profile_is_restricted(context) && !words_contain(restricted, volume->type))
            profile_violation(
                context, &volume->field, volume->type,
                "forbids volumes of type %s; mount it through a PersistentVolumeClaim",
                volume->type);
}

void control_sysctls(struct check_context *context)
{
    static const char *const safe[] = {
        "kernel.shm_rmid_forced",
        "net.ipv4.ip_local_port_range",
        "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.ip_unprivileged_port_start",
        "net.ipv4.ping_group_range",
        "net.ipv4.tcp_fin_timeout",
        "net.ipv4.tcp_keepalive_intvl",
        "net.ipv4.tcp_keepalive_probes",
        "net.ipv4.tcp_keepalive_time",
        "net.ipv4.tcp_notsent_lowat",
        "net.ipv4.tcp_rmem",
        "net.ipv4.tcp_slow_start_after_idle",
        "net.ipv4.tcp_syncookies",
        "net.ipv4.tcp_wmem",
        NULL,
    };
    struct field_path field = {&context->pod->spec, "securityContext.sysctls", 0, NULL};
    JSON_EACH (sysctl, json_at(context->pod->spec.json, field.key)) {
        field.json = sysctl;
        const char *name = json_string_at(sysctl, "name");
        if (!words_contain(safe, name))
            profile_violation(context, &field, "name",
                              "forbids the sysctl \"%s\"; remove it, or set it on the node",
                              name ? name : "");
        field.index++;
    }
}
