#pragma once

#include "link/connection.h"

int hutch__port_check(uint64_t port, hutch_error **err);
