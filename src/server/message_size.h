/* How much memory a message takes. Parsed, a value as short as {} takes about 250 bytes. */
#pragma once

#include "base/json.h"

enum { MESSAGE_VALUES_MAX = 200000 };

/* At least as many as a parser would make of the line, which need not be valid JSON. */
size_t message_count_values(const char *line, size_t length);
/* An estimate that errs on the high side. */
size_t message_memory_bytes(json_t *value);
