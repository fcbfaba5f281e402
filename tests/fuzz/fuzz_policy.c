#include "policy/policy.h"

#include <stdlib.h>

/* Every refusal has a cause. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {""};
    const struct policy *policy = policy_parse("file", (const char *)data, size, &error);
    if (!policy && !*error.text)
        abort();
    policy_release(policy);
    return 0;
}
