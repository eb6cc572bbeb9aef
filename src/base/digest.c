#include "base/digest.h"

#include <sys/random.h>
#include <sys/types.h>

#include <sha2.h>

struct hutch__hex hutch__sha256(const void *bytes, size_t length)
{
    struct hutch__hex digest;
    SHA256Data(bytes, length, digest.text);
    return digest;
}

int hutch__random_hex(struct hutch__hex *out, size_t digits, hutch_error **err)
{
    char seed[32];
    if (getentropy(seed, sizeof(seed)) < 0)
        return hutch__fail_errno(err, "cannot get random bytes");
    *out = hutch__sha256(seed, sizeof(seed));
    out->text[digits] = '\0';
    return 0;
}
