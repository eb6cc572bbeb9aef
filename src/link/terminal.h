#pragma once

#include "base/error.h"
#include "wire/requests.h"

int hutch__size_check(unsigned rows, unsigned columns, hutch_error **err);
/* Readable after a resize, until the size is taken. */
int hutch__terminal_fd(const hutch_terminal *terminal);
struct hutch__size hutch__terminal_take_size(hutch_terminal *terminal);
