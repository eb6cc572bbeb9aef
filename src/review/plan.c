#include "review/plan.h"

#include <string.h>

/* A record is a key and one of these. */
enum { KEY_LENGTH = 64, RECORD_LENGTH, PLAN_MAX = 256 << 20 };
enum { PLAIN = '0', REMOVES_FIRST = 1, MAKES_DIRECTORY = 2 };

static int add(json_t *plan, const char *key, json_int_t marks)
{
    marks |= json_integer_value(json_object_getn(plan, key, KEY_LENGTH));
    return json_object_setn_new_nocheck(plan, key, KEY_LENGTH, json_integer(marks));
}

int hutch__plan_load(const char *path, json_t **out, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    int r = hutch__file_read(path, PLAN_MAX, &text, err);
    if (r < 0 && r != HUTCH_ENOT_FOUND)
        return r;
    hutch__error_clear(err);
    r = (*out = json_object()) ? 0 : -1;
    for (size_t at = 0; at + RECORD_LENGTH <= text.length; at += RECORD_LENGTH)
        r |= add(*out, text.data + at, text.data[at + KEY_LENGTH]);
    return r < 0 ? hutch__fail_memory(err) : 0;
}

static struct hutch__hex key_of(const struct hutch__change *change)
{
    const char *target = change->volume->target.text;
    struct hutch__path goal = hutch__path("%s %s %o %s", hutch__sha256(target, strlen(target)).text,
                                          hutch__sha256(change->path, strlen(change->path)).text,
                                          change->new.mode, change->new.hash.text);
    return hutch__sha256(goal.text, strlen(goal.text));
}

int hutch__plan_save(const char *path, json_t *plan, const struct hutch__changes *changes,
                     const char *digest, hutch_error **err)
{
    int r = digest ? add(plan, digest, PLAIN) : 0;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        r |= add(
            plan, key_of(change).text,
            PLAIN | (hutch__change_removes(change) ? REMOVES_FIRST : 0) |
                (S_ISDIR(change->new.mode) && !S_ISDIR(change->old.mode) ? MAKES_DIRECTORY : 0));
    }
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    const char *key;
    json_t *marks;
    json_object_foreach(plan, key, marks)
        hutch__buf_printf(&text, "%s%c", key, (char)json_integer_value(marks));
    return r < 0 || text.failed ? hutch__fail_memory(err)
                                : hutch__file_replace(path, text.data, text.length, 0600, err);
}

bool hutch__plan_covers(const json_t *plan, const struct hutch__changes *changes,
                        const char *digest)
{
    bool covers = json_object_get(plan, digest);
    for (size_t i = 0; covers && i < changes->count; i++)
        covers = json_object_get(plan, key_of(&changes->items[i]).text);
    return covers;
}

bool hutch__plan_explains(const json_t *plan, const struct hutch__change *change)
{
    json_int_t marks = json_integer_value(json_object_get(plan, key_of(change).text));
    return (marks & REMOVES_FIRST && !change->old.mode) ||
           (marks & MAKES_DIRECTORY && S_ISDIR(change->old.mode));
}
