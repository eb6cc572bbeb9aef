#pragma once

#include "base/error.h"

HUTCH_DEFINE_AUTO(hutch_connection)

int hutch__port_check(uint64_t port, hutch_error **err);
