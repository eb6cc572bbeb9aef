/* The end of a `run` command line, which says what the container's main process is.
 *
 * With the default command, the container must not depend on the image: that may have no `sleep`,
 * and its entrypoint may be a tool that exits. So the mounted guest keeps the container running,
 * and the entrypoint is its child (see wire/main_process.h). Where no guest can be used, a shell
 * script does the same, since hutch then needs a shell in any case. */
#pragma once

#include "engine/program/driver/dialect.h"

/* Sets the command's `main_directory`. */
void hutch__driver_choose_main_directory(struct hutch__run_command *command);
/* Adds the last flag, the image, and the words after it. */
int hutch__driver_add_main_command(struct hutch__run_command *command, hutch_error **err);
/* Notes in the manifest whether the container has an entrypoint that it can run without. */
void hutch__driver_note_entrypoint(const struct hutch__run_command *command, json_t **manifest);
