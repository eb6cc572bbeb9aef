/* Serving one connection from a program in the sandbox. */
#pragma once

#include "hutch.h"

struct settings {
    const char *log;
    char *const *rules;
};

void serve_connection(hutch_connection *client, const struct settings *settings);
