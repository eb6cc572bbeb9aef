/* Serving one connection from a program in the sandbox. */
#pragma once

#include "hutch.h"

struct settings {
    const char *log;    /* the path of the file that records refusals */
    char *const *rules; /* the values of `allowHosts`, ending with NULL */
};

void serve_connection(hutch_connection *client, const struct settings *settings);
