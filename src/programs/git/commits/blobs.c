#include "programs/git/commits/blobs.h"

#include "programs/git/commits/store.h"

int hutch__git_serve_find_blobs(struct hutch__reader *in, struct hutch__buf *out, hutch_error **err)
{
    AUTO_STORE(store);
    HUTCH_TRY(store_open(&store, in, err));
    bool wants_contents = hutch__read_u8(in);
    while (in->left) {
        git_oid id = read_id(in);
        HUTCH_TRY(hutch__git_check_fields(in, err));
        bool is_there = store_has(&store, &id);
        hutch__write_u8(out, is_there);
        if (!is_there || !wants_contents)
            continue;
        AUTO_OBJECT(blob);
        HUTCH_TRY(store_read(&store, &id, GIT_OBJECT_BLOB, &blob, err));
        hutch__write_u32(out, (uint32_t)blob.bytes.left);
        hutch__buf_append(out, blob.bytes.next, blob.bytes.left);
    }
    return 0;
}
