#pragma once

#include "base/file.h"

char *base64_encode(struct arena *arena, const void *data, size_t length);
/* The standard alphabet, with padding. Line breaks are skipped. */
bool base64_decode(struct arena *arena, const char *text, struct bytes *bytes);
