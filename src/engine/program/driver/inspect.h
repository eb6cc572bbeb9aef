/* Asking an engine's program to describe containers or images. */
#pragma once

#include "engine/engine.h"

/* `names` has one name on each line. Each function gives a JSON array with the program's
 * description of every name that exists. */
int hutch__driver_inspect_containers(const struct hutch__call *call, const char *names,
                                     json_t **out, hutch_error **err);
int hutch__driver_inspect_images(const struct hutch__call *call, const char *names, json_t **out,
                                 hutch_error **err);

/* Cuts the next line that is not empty off the text at *rest, as strsep() does. It returns NULL
 * when there is none left. */
char *hutch__next_line(char **rest);
