/* What the server writes where a tenant can write too, it signs with the ledger's key. */
#pragma once

#include "base/text.h"

struct ticket_key {
    unsigned char bytes[32];
};

enum {
    SIGNATURE_LENGTH = 32 /* in base64 */
};

/* The message must name the object by its UID, and begin as no other sort of message does. */
const char *signature_of(struct arena *arena, const struct ticket_key *key, const char *message);

/* Takes as long wherever they differ. */
bool starts_with_signed(const char *text, const char *expected);
