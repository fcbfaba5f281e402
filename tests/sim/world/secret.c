#include "tests/sim/world/secret.h"

#include "base/base64.h"
#include "planner/ledger/codec.h"
#include "tests/sim/world/world.h"

#include <stdlib.h>

static const cJSON *with_ledger(struct world *world, const cJSON *secret,
                                const struct ledger *ledger)
{
    struct arena scratch = {0};
    char *text = ledger_print(ledger);
    struct bytes packed = ledger_pack(&scratch, text);
    secret = api_with(world, secret, WORDS("data", "ledger"),
                      base64_encode(&scratch, packed.data, packed.length));
    free(text);
    arena_free(&scratch);
    return secret;
}

static void create(struct world *world)
{
    struct ticket_key key = {0};
    memcpy(key.bytes, &world->api.change_count, sizeof world->api.change_count);
    const cJSON *json = api_with(world, NULL, WORDS("metadata", "name"), LEDGER_SECRET_NAME);
    json = api_with(world, json, WORDS("data", "key"),
                    base64_encode(&world->arena, key.bytes, sizeof key.bytes));
    api_create(world, &ledger_secret_kind, with_ledger(world, json, &(struct ledger){0}));
}

const struct ledger_secret *secret_call(struct world *world, const struct round *round)
{
    if (round->call == SECRET_OPEN && !world->api.secret)
        create(world);
    struct record *secret = world->api.secret;
    if (!secret || (round->call == SECRET_COMMIT && secret->object != &round->base->object))
        return NULL;
    if (round->call == SECRET_COMMIT)
        api_update(world, secret, with_ledger(world, secret->json, &round->ledger));
    if (round->call == SECRET_ADD_SCHEDULER)
        api_update(
            world, secret,
            api_with(world, secret->json,
                     WORDS("data", TEXT(world, LEDGER_SCHEDULER_PREFIX "%s", round->scheduler)),
                     ""));
    return (const struct ledger_secret *)object_retain(secret->object);
}
