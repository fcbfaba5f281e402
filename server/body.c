#include "server/body.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    GROWTH = 4
};

static size_t charge_for(size_t length)
{
    return length > BODY_UNCOUNTED ? length : 0;
}

bool body_would_fit(const struct body *body)
{
    size_t charge = charge_for(body->declared);
    return charge == 0 || body->budget->used + charge <= body->budget->total;
}

bool body_append(struct body *body, const char *data, size_t length)
{
    size_t needed = body->length + length;
    size_t more = charge_for(needed) - body->charged;
    body->charged += more;
    if (more && atomic_fetch_add(&body->budget->used, more) + more > body->budget->total)
        return false;
    if (needed > body->room) {
        size_t most = body->declared >= needed ? body->declared : body->budget->largest;
        body->room = needed < most / GROWTH ? needed * GROWTH : most;
        body->data = xreallocarray(body->data, body->room + 1, 1);
    }
    memcpy(body->data + body->length, data, length);
    body->data[needed] = '\0';
    body->length = needed;
    return true;
}

void body_free(struct body *body)
{
    if (body->charged)
        atomic_fetch_sub(&body->budget->used, body->charged);
    free(body->data);
    *body = (struct body){.budget = body->budget};
}
