#include "server/reload.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/format/log.h"
#include "policy/policy.h"
#include "server/http/metrics.h"

#include <dirent.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <pthread.h>
#include <sys/stat.h>

METRIC(reloads, .name = "topogate_reloads_total", .type = METRIC_COUNTER,
       .help = "Reloads of the policy and the certificates, by result.",
       .labels = {"what", "result"});
METRIC(failing, .name = "topogate_reload_failing", .type = METRIC_GAUGE,
       .help = "1 while the files on disk are bad and an earlier version is in force.",
       .labels = {"what"});

static pthread_mutex_t digest_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

static uint64_t stamp_at(int folder, const char *path)
{
    struct stat status;
    if (fstatat(folder, path, &status, 0) != 0 || !S_ISREG(status.st_mode))
        return 0;
    uint64_t hash = mix(mix(status.st_dev, status.st_ino), (uint64_t)status.st_size);
    return mix(mix(hash, (uint64_t)status.st_ctim.tv_sec), (uint64_t)status.st_ctim.tv_nsec);
}

uint64_t files_stamp(const struct strings *paths)
{
    uint64_t stamp = 0;
    for (size_t i = 0; paths && i < paths->count; i++) {
        stamp += stamp_at(AT_FDCWD, paths->items[i]);
        DIR *folder = opendir(paths->items[i]);
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder));)
            stamp += policy_reads_name(entry->d_name) ? stamp_at(dirfd(folder), entry->d_name) : 0;
        closedir(folder);
    }
    return stamp;
}

const char *files_digest(struct arena *arena, const struct strings *paths)
{
    const char *digest = digest_hex(arena, "sha256", "", 0);
    for (size_t i = 0; paths && i < paths->count; i++) {
        struct stat status;
        struct bytes bytes;
        struct error ignored;
        if (stat(paths->items[i], &status) != 0 || !S_ISREG(status.st_mode) ||
            !file_read(arena, paths->items[i], (size_t)status.st_size, &bytes, &ignored))
            continue;
        const char *both = arena_printf(arena, "%s%s", digest, bytes.data);
        digest = digest_hex(arena, "sha256", both, strlen(both));
    }
    return digest;
}

static void note_digest(struct reload *reload)
{
    struct arena arena = {0};
    const char *digest = files_digest(&arena, reload->included);
    pthread_mutex_lock(&digest_lock);
    snprintf(reload->digest, sizeof reload->digest, "%s", digest);
    pthread_mutex_unlock(&digest_lock);
    arena_free(&arena);
}

int reload_report(void *context, const struct request *request, FILE *out)
{
    (void)request;
    pthread_mutex_lock(&digest_lock);
    fprintf(out, "{\"digest\":\"%s\"}\n", ((const struct reload *)context)->digest);
    pthread_mutex_unlock(&digest_lock);
    return MHD_HTTP_OK;
}

/* A pipe, as in `--policy <(...)`, would be empty the second time. */
static bool can_be_read_again(const struct strings *paths)
{
    struct stat status;
    for (size_t i = 0; i < paths->count; i++)
        if (text_equal(paths->items[i], "-") ||
            (stat(paths->items[i], &status) == 0 && !S_ISREG(status.st_mode) &&
             !S_ISDIR(status.st_mode)))
            return false;
    return true;
}

static bool try_load(struct reload *reload, struct error *error)
{
    uint64_t before = files_stamp(&reload->paths);
    bool ok = reload->load(reload->context, error);
    reload->seen = reload->tried = before + files_stamp(reload->included);
    metric_set(&failing, LABELS(reload->what), !ok);
    if (ok)
        note_digest(reload);
    return ok;
}

bool reload_start(struct reload *reload, struct error *error)
{
    metric_add(&reloads, LABELS(reload->what, "success"), 0);
    metric_add(&reloads, LABELS(reload->what, "failure"), 0);
    if (try_load(reload, error))
        return true;
    struct error ignored;
    if (!reload->load_fallback || !reload->load_fallback(reload->context, &ignored))
        return false;
    note_digest(reload);
    reload->failure = *error;
    metric_add(&reloads, LABELS(reload->what, "failure"), 1);
    log_error("load failed; the fallback is in force", "what", reload->what, "error", error->text);
    return true;
}

void reload_poll(struct reload *reload)
{
    /* A file that is still being written, or half of a pair, should not be read. */
    uint64_t stamp = files_stamp(&reload->paths) + files_stamp(reload->included);
    bool steady = stamp == reload->seen;
    bool changed = stamp != reload->tried;
    reload->seen = stamp;
    /* A failed load is tried again, as its cure may be a file that we do not know of yet. */
    if (!steady || (!changed && !*reload->failure.text) || !can_be_read_again(&reload->paths))
        return;

    struct error error;
    if (try_load(reload, &error)) {
        *reload->failure.text = '\0';
        metric_add(&reloads, LABELS(reload->what, "success"), 1);
        log_info("reloaded", "what", reload->what);
    } else if (changed || !text_equal(error.text, reload->failure.text)) {
        reload->failure = error;
        metric_add(&reloads, LABELS(reload->what, "failure"), 1);
        log_error("reload failed; the last good one stays in force", "what", reload->what, "error",
                  error.text);
    }
}
