/* Finding the git directories of submodules, which git keeps under "modules" in that of the
 * superproject. */
#pragma once

#include "base/error.h"

enum { HUTCH_MODULE_NESTING_MAX = 16 };

/* `name` is the submodule's, and may have slashes. */
typedef int hutch__module_visitor(void *context, int git_dir, const char *name, hutch_error **err);

/* Visits each submodule, but not those of a submodule. It stops at the first visit that returns
 * anything but 0, and returns that. */
int hutch__git_visit_modules(int git_dir, hutch__module_visitor *visit, void *context,
                             hutch_error **err);
