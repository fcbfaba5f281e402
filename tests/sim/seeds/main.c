/*
 * sim FIRST COUNT [SECONDS] runs seeds on every core, for at most that long. With a count of 1 it
 * tells that seed's whole story.
 */
#include "tests/sim/seeds/seed.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_WORKERS = 256,
    SEEDS_NAMED = 10, /* for each invariant */
    STORY_LINES = 40,
    HANGS_AFTER_SECONDS = 30,
    CRASHES = INVARIANTS /* counted as one more */
};

/* Shared by the workers, which are processes, so that a crash costs only its own seed. */
struct tally {
    _Atomic int64_t next;
    int64_t end, deadline;
    _Atomic int64_t seeds, steps, pods, stops;
    _Atomic int64_t failures[CRASHES + 1];
    _Atomic int64_t lowest_failure;
    int64_t running[MOST_WORKERS];
};

static void note_failure(struct tally *tally, int which, int64_t seed, const char *detail)
{
    if (tally->failures[which]++ < SEEDS_NAMED)
        dprintf(STDOUT_FILENO, "seed %" PRId64 ": %.*s\n", seed, (int)strcspn(detail, "\n"),
                detail);
    int64_t lowest = tally->lowest_failure;
    while (which != CRASHES && seed < lowest &&
           !atomic_compare_exchange_weak(&tally->lowest_failure, &lowest, seed))
        ;
}

static pid_t start_worker(struct tally *tally, int worker)
{
    pid_t pid = fork();
    if (pid < 0)
        abort();
    if (pid)
        return pid;
    for (int64_t seed;
         clock_monotonic() < tally->deadline && (seed = tally->next++) < tally->end;) {
        tally->running[worker] = seed;
        tally->seeds++;
        alarm(HANGS_AFTER_SECONDS);
        struct seed_result result = seed_run((unsigned)seed, NULL);
        tally->steps += result.steps;
        tally->pods += result.pods;
        tally->stops += result.stops;
        if (result.failed)
            note_failure(tally, (int)result.invariant, seed, result.detail);
    }
    _exit(0);
}

static void run_workers(struct tally *tally)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    count = count < MOST_WORKERS ? count : MOST_WORKERS;
    pid_t workers[MOST_WORKERS] = {0};
    for (int i = 0; i < count; i++)
        workers[i] = start_worker(tally, i);
    int status = 0;
    for (pid_t ended; (ended = wait(&status)) > 0;) {
        for (int i = 0; status && i < count; i++) {
            if (workers[i] != ended)
                continue;
            note_failure(tally, CRASHES, tally->running[i],
                         WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exits");
            workers[i] = start_worker(tally, i);
        }
    }
}

static void tell_the_end_of(int64_t seed)
{
    char *story = NULL;
    size_t start = 0;
    FILE *out = must(open_memstream(&story, &start));
    seed_run((unsigned)seed, out);
    fclose(out);
    for (int lines = 0; start && (story[start - 1] != '\n' || lines++ < STORY_LINES);)
        start--;
    printf("\nThe end of seed %" PRId64 ". For all of it: make sim SIM_FIRST=%" PRId64
           " SIM_SEEDS=1\n%s\n",
           seed, seed, story + start);
    free(story);
}

static bool report(const struct tally *tally, double seconds)
{
    if (tally->lowest_failure != INT64_MAX)
        tell_the_end_of(tally->lowest_failure);
    int64_t failures = 0;
    for (int i = 0; i <= CRASHES; i++) {
        failures += tally->failures[i];
        if (tally->failures[i])
            printf("%8" PRId64 " break this: %s\n", tally->failures[i],
                   i == CRASHES ? "the planner neither crashes nor hangs" : invariant_names[i]);
    }
    printf("%" PRId64 " seeds in %.0f s, with %" PRId64 " steps, %" PRId64 " pods and %" PRId64
           " evictions or suspensions: %" PRId64 " failed\n",
           tally->seeds, seconds, tally->steps, tally->pods, tally->stops, failures);
    return !failures;
}

int main(int argc, char **argv)
{
    int64_t first = 0;
    int64_t count = 0;
    int64_t seconds = INT32_MAX;
    if (argc < 3 || argc > 4 || !text_to_int(argv[1], 0, INT32_MAX, &first) ||
        !text_to_int(argv[2], 1, INT32_MAX, &count) ||
        (argc == 4 && !text_to_int(argv[3], 1, INT32_MAX, &seconds))) {
        fputs("usage: sim FIRST COUNT [SECONDS]\n", stderr);
        return 2;
    }
    if (count == 1) {
        setlinebuf(stdout);
        return seed_run((unsigned)first, stdout).failed;
    }
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED)
        abort();
    double began = clock_seconds();
    tally->next = first;
    tally->end = first + count;
    tally->deadline = clock_monotonic() + seconds * SECOND;
    tally->lowest_failure = INT64_MAX;
    run_workers(tally);
    return !report(tally, clock_seconds() - began);
}
