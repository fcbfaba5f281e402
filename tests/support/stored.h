/* What earlier releases wrote on a real API server. */
#pragma once

#include "base/format/json.h"

/* tests/fixtures/stored/NAME.json, which must be there. */
const cJSON *stored_fixture(struct arena *arena, const char *name);
