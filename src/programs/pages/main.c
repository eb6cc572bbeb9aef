/* `hutch-pages DIRECTORY` writes every manual page and completion script into that directory. */
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "programs/pages/pages.h"

static void redirect_stdout(struct hutch__path path)
{
    if (fflush(stdout) != 0 || !freopen(path.text, "w", stdout)) {
        perror(path.text);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    const char *directory = argc > 1 ? argv[1] : ".";
    for (const struct verb *verb = verbs; verb->name; verb++) {
        redirect_stdout(hutch__path("%s/hutch-%s.1", directory, verb->name));
        manual_verb(verb);
    }
    redirect_stdout(hutch__path("%s/hutch.1", directory));
    manual_overview();
    redirect_stdout(hutch__path("%s/hutch.bash", directory));
    completion_bash();
    redirect_stdout(hutch__path("%s/_hutch", directory));
    completion_zsh();
    return fflush(stdout) != 0;
}
