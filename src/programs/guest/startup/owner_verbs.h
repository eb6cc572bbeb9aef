/* The verbs of wire/owner_verbs.h. Each returns the exit code. */
#pragma once

int take_verb_run(const char *directory);
int give_verb_run(const char *directory, const char *user);
