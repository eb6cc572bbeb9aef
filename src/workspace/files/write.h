/* The tool write_file. */
#pragma once

#include "workspace/tool.h"

int hutch__tool_write_file(struct hutch__tool_call *call, hutch_error **err);
