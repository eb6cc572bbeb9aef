/* Help for a model whose path is nearly right. A hint only names another path. No tool ever uses
 * that path in the place of the one that it was given. */
#pragma once

#include "workspace/tool.h"

/* Returns `code`. If that failure means that `path` was not found, this first adds a hint to *err,
 * such as the existing paths that resemble it. The error keeps its code and its reason. */
int hutch__path_add_hint(struct hutch__tool_call *call, const char *path, int code,
                         hutch_error **err);

/* A model may take a relative path to start at the shell's directory. These two add a line to the
 * result that gives the absolute path: the first if that directory has such a path too, and the
 * second, which is for a file that may be new, if the path does not lead into that directory. */
void hutch__path_print_if_ambiguous(struct hutch__tool_call *call, const char *path);
void hutch__path_print_if_outside_shell(struct hutch__tool_call *call, const char *path);

/* Returns the path with the working directory before it if it is relative. The caller frees it. */
char *hutch__path_in_full(const struct hutch__tool_call *call, const char *path);

/* Returns the type of what the path leads to, or 0 if that cannot be found out. */
hutch_file_type hutch__path_type(const struct hutch__tool_call *call, const char *path);

/* Looks below the working directory for ever shorter ends of `path`, which finds the file that a
 * path of the host stands for. Returns the first that exists, to be freed, or NULL. */
char *hutch__path_find_end(const struct hutch__tool_call *call, const char *path);
