/* Any body gives JSON from /admit and /mutate, and no new pod on the host's network is allowed. */
#include "tests/fuzz/full_gate.h"

#include "server/webhook/handlers.h"

#include <stdlib.h>

static const cJSON *reply_of(route_handler *handler, struct admission *admission,
                             const struct request *request)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&text, &length));
    int status = handler(admission, request, out);
    fclose(out);
    struct error error;
    const cJSON *reply = json_parse(request->arena, text, length, &error);
    free(text);
    assert(reply && status == (json_get(reply, "response") ? 200 : 400));
    return reply;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct admission *admission;
    if (!admission) {
        admission = admission_new(NULL, full_gate());
        stderr = must(fopen("/dev/null", "w")); /* the log; the sanitizers write past it */
    }
    struct arena arena = {0};
    struct request request = {&arena, arena_strndup(&arena, (const char *)data, size), size, 0,
                              NULL};
    reply_of(admission_mutate, admission, &request);
    const cJSON *reply = reply_of(admission_admit, admission, &request);

    struct error error;
    const cJSON *asked = json_get(json_parse(&arena, request.body, size, &error), "request");
    if (cJSON_IsTrue(json_at(reply, "response.allowed"))) {
        assert(json_string_at(asked, "uid"));
        assert(!text_equal(json_string_at(asked, "operation"), "CREATE") ||
               !text_equal(json_string_at(asked, "object.kind"), "Pod") ||
               !cJSON_IsTrue(json_at(asked, "object.spec.hostNetwork")));
    }
    arena_free(&arena);
    return 0;
}
