/* The tool read_file. */
#pragma once

#include "workspace/tool.h"

int hutch__tool_read_file(struct hutch__tool_call *call, hutch_error **err);
