/* The tool that searches files by their content and by their names. */
#include "workspace/tool.h"

const struct hutch__tool *const hutch__search_tools[] = { NULL };
