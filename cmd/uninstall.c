/* topogate uninstall: what has to follow the removal of the chart's objects. */
#include "cmd/common/commands.h"

#include "admit/pod/pod_spec.h"
#include "base/clock.h"
#include "cmd/common/source.h"
#include "report/common/print.h"
#include "uninstall/uninstall.h"

static int report(const struct uninstall *uninstall)
{
    struct arena *arena = uninstall->arena;
    write_line(stdout, "lifted the gate of %s, made %s anew for the default scheduler, resumed %s",
               count_of(arena, (int64_t)uninstall->ungated, "pod"),
               count_of(arena, (int64_t)uninstall->replaced, "pod"),
               count_of(arena, (int64_t)uninstall->resumed, "workload"));
    for (size_t i = 0; i < uninstall->tied.count; i++)
        write_line(stdout, "%s names topogate's scheduler itself, so its later pods will not start",
                   uninstall->tied.items[i]);
    for (size_t i = 0; i < uninstall->left.count; i++)
        write_line(stdout, "not done: %s", uninstall->left.items[i]);
    for (size_t i = 0; i < uninstall->lost.count; i++)
        printf("create this pod again: %s\n", uninstall->lost.items[i]);
    if (uninstall->left.count)
        printf("Run `topogate uninstall%s` when that is mended.\n",
               uninstall->only_resume ? " --only-resume" : "");
    return uninstall->left.count || uninstall->lost.count ? EXIT_NO : EXIT_YES;
}

static int give_back(struct uninstall *uninstall, struct kube_target target)
{
    static const char *usual = "topogate";
    if (!uninstall->schedulers.count)
        uninstall->schedulers = (struct strings){&usual, 1};
    if (strings_contain(&uninstall->schedulers, DEFAULT_SCHEDULER))
        return command_fail("uninstall", "--scheduler: " DEFAULT_SCHEDULER " is the cluster's own");
    struct error error;
    uninstall->kube = kube_open(target, &error);
    int status = uninstall->kube && uninstall_run(uninstall, &error)
                     ? report(uninstall)
                     : command_fail("uninstall", "%s", error.text);
    kube_close(uninstall->kube);
    return status;
}

int cmd_uninstall(int argc, char **argv)
{
    struct arena arena = {0};
    struct kube_target target = {0};
    struct uninstall uninstall = {.arena = &arena, .namespace = "topogate"};
    int64_t timeout = 4 * MINUTE; /* Helm waits five for a hook */
    const struct flag flags[] = {
        FLAGS_TARGET(&target),
        {"namespace", "NAME", "where topogate was installed", 'n', .text = &uninstall.namespace},
        {"scheduler", "NAME", "a name of the second scheduler; repeatable (default: topogate)",
         .list = &uninstall.schedulers},
        {"only-resume", NULL, "only resume workloads, after placement.requeue was turned off",
         .on = &uninstall.only_resume},
        {"timeout", "DURATION", "how long to wait for old pods to go (default: 4m)",
         .duration = &timeout, .least = 1},
    };
    const struct usage usage = {
        NULL,
        "Once topogate is removed, gives waiting and suspended work back to the cluster's own "
        "scheduler. `helm uninstall` runs it.",
        flags, COUNT(flags)};
    int status = EXIT_BAD_INPUT;
    if (options_parse(&arena, &usage, argc, argv, NULL, &status)) {
        uninstall.deadline = clock_monotonic() + timeout;
        status = give_back(&uninstall, target);
    }
    arena_free(&arena);
    return status;
}
