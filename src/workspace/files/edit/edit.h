/* The tool edit_file. */
#pragma once

#include "workspace/tool.h"

/* The members of one item of the argument `edits`. */
extern const struct hutch__shape hutch__edit_shape;

int hutch__tool_edit_file(struct hutch__tool_call *call, hutch_error **err);
