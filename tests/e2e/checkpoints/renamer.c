/* Usage: renamer move OLD NEW
 *        renamer swap ONE OTHER
 *        renamer random SEED STEPS DIRECTORY...
 * Calls rename(2) and nothing else, unlike mv, which copies a directory that it cannot rename.
 *
 * `random` makes STEPS seeded changes below each DIRECTORY, and prints how many directories it has
 * renamed and how many renames were refused with EXDEV. Names come from a set of three, so that new
 * entries keep landing where old ones were. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EXCHANGE = 2, PATH_SIZE = 200, DEPTH_MAX = 6 };

static uint64_t state;
static unsigned renamed_count;
static unsigned refused_count;

static unsigned random_below(unsigned limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % limit;
}

static int rename_with(const char *old, const char *new, unsigned flags)
{
    return (int)syscall(SYS_renameat2, AT_FDCWD, old, AT_FDCWD, new, flags);
}

static bool is_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The path's parent exists, and the path itself may. */
static void choose_path(char path[PATH_SIZE], const char *root)
{
    size_t length = (size_t)snprintf(path, PATH_SIZE, "%.100s", root);
    for (int depth = 0; depth < DEPTH_MAX; depth++) {
        length += (size_t)snprintf(path + length, PATH_SIZE - length, "/%c", 'a' + random_below(3));
        if (!is_directory(path) || random_below(3) == 0)
            return;
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT) {
        perror(path);
        exit(1);
    }
}

/* Each file gets other content, so that one cannot pass for another. */
static void write_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0644);
    if (fd >= 0) {
        dprintf(fd, "%u\n", random_below(1000000000));
        close(fd);
    }
}

static void make_directory(const char *path)
{
    char file[PATH_SIZE + 16];
    snprintf(file, sizeof(file), "%s/%u", path, random_below(1000));
    if (mkdir(path, 0755) == 0)
        write_file(file);
}

static void count_rename(const char *old, const char *new, unsigned flags)
{
    bool moves_directory = is_directory(old) && strcmp(old, new) != 0;
    if (rename_with(old, new, flags) == 0)
        renamed_count += moves_directory;
    else if (errno == EXDEV)
        refused_count++;
}

/* Many changes cannot be made, such as moving a directory into itself. Those are left out. */
static void change_randomly(const char *root)
{
    char path[PATH_SIZE];
    char other[PATH_SIZE];
    choose_path(path, root);
    choose_path(other, root);
    unsigned kind = random_below(20);
    /* What is renamed is mostly a directory. */
    for (int tries = 0; kind < 12 && tries < 5 && !is_directory(path); tries++)
        choose_path(path, root);
    if (kind < 3) {
        /* A rename within one directory is recorded in another way than a move. */
        memcpy(other, path, sizeof(other));
        other[strlen(other) - 1] = (char)('a' + random_below(3));
        count_rename(path, other, is_directory(other) ? EXCHANGE : 0);
    } else if (kind < 7) {
        count_rename(path, other, 0);
    } else if (kind < 10) {
        count_rename(path, other, EXCHANGE);
    } else if (kind < 12) {
        if (strncmp(path, other, strlen(other)) != 0)
            remove_tree(other);
        count_rename(path, other, 0);
    } else if (kind < 13) {
        remove_tree(path);
    } else if (kind < 14 || (kind < 17 && !is_directory(path))) {
        remove_tree(path);
        make_directory(path);
    } else if (kind < 18) {
        write_file(path);
    } else if (is_directory(path)) {
        chmod(path, 0700 + random_below(0100));
    } else {
        remove_tree(path);
        if (symlink("nowhere", path) < 0)
            perror(path);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    if (strcmp(argv[1], "random") != 0) {
        if (rename_with(argv[2], argv[3], strcmp(argv[1], "swap") == 0 ? EXCHANGE : 0) == 0)
            return 0;
        fprintf(stderr, "%s: %s\n", argv[2], errno == EXDEV ? "EXDEV" : strerror(errno));
        return 1;
    }
    state = strtoull(argv[2], NULL, 10);
    unsigned long step_count = strtoul(argv[3], NULL, 10);
    for (int i = 4; i < argc; i++)
        for (unsigned long step = 0; step < step_count; step++)
            change_randomly(argv[i]);
    printf("%u %u\n", renamed_count, refused_count);
    return 0;
}
