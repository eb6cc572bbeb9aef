#include "base/process/start_time.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

enum { START_TIME_FIELD = 22 };

unsigned long long hutch__process_start_time(pid_t pid)
{
    char path[32];
    char text[512] = "";
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return 0;
    /* The second field is the program's name, which is in parentheses and may hold spaces. */
    const char *field = strrchr(text, ')');
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}
