/*
 * The Pod Security Standards of Kubernetes 1.34, with the safe sysctls of 1.37. Each control reads
 * the manifest's own JSON, and a value of the wrong type is a violation, never a pass.
 */
#pragma once

#include "admit/checks/check.h"

/* host.c */
check_function control_host_namespaces, control_host_ports, control_probe_hosts, control_volumes,
    control_sysctls;
/* confinement.c */
check_function control_apparmor, control_selinux, control_seccomp, control_proc_mount;
/* privileges.c */
check_function control_privileged, control_capabilities, control_escalation, control_root;

/* Such a profile leaves hostNetwork, privileged and capabilities to the gate's keys for them. */
bool profile_is_implied(const struct check_context *context);
bool profile_is_restricted(const struct check_context *context);
/* Restricted, and not a Windows pod, to which the rules on Linux's own settings do not apply. */
bool profile_restricts_linux(const struct check_context *context);

/* Reports "the PROFILE profile MESSAGE". */
void profile_violation(struct check_context *context, const struct field_path *field,
                       const char *below, const char *format, ...) PRINTF_LIKE(4, 5);

/* The flag, if it is set, must be `wanted`. Tells whether it is set. */
bool profile_expect_flag(struct check_context *context, const struct field_path *field,
                         const char *below, bool wanted);
/* The text, if it is set, must be one of `allowed`, where "" stands for none. Likewise. */
bool profile_expect_text(struct check_context *context, const struct field_path *field,
                         const char *below, const char *const *allowed);
