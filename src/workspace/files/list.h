/* The tool list_files. */
#pragma once

#include "workspace/tool.h"

int hutch__tool_list_files(struct hutch__tool_call *call, hutch_error **err);
/* Sets the call's result to the entries of a directory, down to `depth` levels. */
int hutch__list_print(struct hutch__tool_call *call, const char *path, uint64_t depth,
                      hutch_error **err);
