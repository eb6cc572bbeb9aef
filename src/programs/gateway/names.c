#include "programs/gateway/names.h"

#include <openssl/sha.h>
#include <pthread.h>
#include <string.h>

enum { HEADER_SIZE = 12, LABEL_MAX = 63, TYPE_A = 1, CLASS_INTERNET = 1 };
enum { ANSWER_OK = 0, ANSWER_FAILED = 2, ANSWER_NO_SUCH_NAME = 3 };
enum { SLOT_COUNT = 1 << 16, PROBES_MAX = 32 };

/* The name in slot N has the Nth address of HUTCH_LISTED_NAMES_RANGE. A worker never reuses a slot.
 * A name's hash chooses it, so that after a new worker has begun, an address that a program has
 * remembered seldom means another host. */
static char *slots[SLOT_COUNT];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const struct hutch__range stand_in_range = { .bits = 16, .bytes = { 198, 18 } };

static bool find_stand_in(const char *name, uint8_t address[4])
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)name, strlen(name), hash);
    bool is_found = false;
    pthread_mutex_lock(&mutex);
    for (unsigned probe = 0; probe < PROBES_MAX && !is_found; probe++) {
        uint8_t last = (uint8_t)(hash[1] + probe);
        char **slot = &slots[hash[0] << 8 | last];
        /* Some programs take these for a network's own address or its broadcast address. */
        if (last == 0 || last == 255)
            continue;
        if (!*slot)
            *slot = strdup(name);
        is_found = *slot && strcmp(*slot, name) == 0;
        memcpy(address, (uint8_t[]){ 198, 18, hash[0], last }, 4);
    }
    pthread_mutex_unlock(&mutex);
    return is_found;
}

void names_init(const struct policy *policy)
{
    uint8_t address[4];
    for (size_t i = 0; i < policy->listed_host_count; i++)
        if (!policy->listed_hosts[i].is_address && !policy->listed_hosts[i].is_wildcard)
            find_stand_in(policy->listed_hosts[i].name, address);
}

struct hutch__host names_find(const struct policy *policy, const struct hutch__range *address,
                              unsigned port)
{
    struct hutch__host host = hutch__host_of_address(address, port);
    const char *name = NULL;
    for (size_t i = 0; i < policy->secret_count && !name; i++)
        if (policy->secrets[i].stand_in && strcmp(policy->secrets[i].stand_in, host.name) == 0)
            name = policy->secrets[i].host.name;
    if (hutch__range_contains(&stand_in_range, address)) {
        pthread_mutex_lock(&mutex);
        name = slots[address->bytes[2] << 8 | address->bytes[3]];
        pthread_mutex_unlock(&mutex);
    }
    if (name && hutch__host_parse(name, strlen(name), &host))
        host.port = port;
    return host;
}

/* Reads the name of the query's question. It returns the offset after that name, or 0. */
static size_t read_name(const unsigned char *query, size_t length, struct hutch__buf *name)
{
    size_t offset = HEADER_SIZE;
    while (offset < length && query[offset]) {
        size_t label_length = query[offset++];
        if (label_length > LABEL_MAX || label_length > length - offset)
            return 0;
        hutch__buf_append(name, query + offset, label_length);
        hutch__buf_append(name, ".", 1);
        offset += label_length;
    }
    return offset < length ? offset + 1 : 0;
}

static bool is_listed_name(const struct policy *policy, const struct hutch__host *host)
{
    for (size_t i = 0; i < policy->listed_host_count; i++)
        if (hutch__host_matches(&policy->listed_hosts[i], host))
            return true;
    return false;
}

void names_answer(const struct policy *policy, const unsigned char *query, size_t length,
                  struct hutch__buf *out, struct hutch__host *refused)
{
    HUTCH_AUTO_BUF struct hutch__buf name = { 0 };
    size_t name_end = read_name(query, length, &name);
    /* The third byte has the bit that marks an answer, and the kind of query. */
    if (!name_end || length - name_end < 4 || query[2] & 0xf8 || query[4] != 0 || query[5] != 1)
        return;
    bool wants_ipv4 = memcmp(query + name_end, (uint8_t[]){ 0, TYPE_A, 0, CLASS_INTERNET }, 4) == 0;

    struct hutch__host host;
    uint8_t address[4] = { 127, 0, 0, 1 };
    uint8_t result = ANSWER_OK;
    if (!hutch__host_parse(hutch__buf_text(&name), name.length, &host) || host.is_address ||
        host.port) {
        result = ANSWER_NO_SUCH_NAME;
    } else if (!hutch__host_is_loopback(&host) && !is_listed_name(policy, &host)) {
        result = ANSWER_NO_SUCH_NAME;
        if (wants_ipv4)
            *refused = host;
    } else if (!hutch__host_is_loopback(&host) && !find_stand_in(host.name, address)) {
        result = ANSWER_FAILED;
    }

    bool has_address = result == ANSWER_OK && wants_ipv4;
    /* The flags say that this is an answer, from a server that has authority and can recurse. */
    const uint8_t header[HEADER_SIZE] = {
        query[0], query[1],    (uint8_t)(0x84 | (query[2] & 1)), (uint8_t)(0x80 | result), 0, 1,
        0,        has_address,
    };
    /* The record points to the question's name, and lives for one second. */
    const uint8_t record[] = { 0xc0, HEADER_SIZE, 0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, 1, 0, 4 };
    hutch__buf_append(out, header, sizeof(header));
    hutch__buf_append(out, query + HEADER_SIZE, name_end + 4 - HEADER_SIZE);
    if (has_address) {
        hutch__buf_append(out, record, sizeof(record));
        hutch__buf_append(out, address, sizeof(address));
    }
}
