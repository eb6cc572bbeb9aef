/* Podman and Docker's classic store read the file manifest.json. Apple's program and Docker's
 * containerd store read the OCI layout, which is only possible if the archive has the layers. */
#include "engine/program/checkpoints/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"

#define BLOBS "blobs/sha256/"
#define MEDIA_TYPE(kind) "application/vnd.oci.image." kind
#define EMPTY_LAYER "layer-%zu"

/* A header of the tar format: the offsets and the sizes of the fields that are used. */
enum {
    BLOCK = 512,
    NAME_SIZE = 100,
    MODE_AT = 100,
    SIZE_AT = 124,
    SIZE_SIZE = 12,
    CHECKSUM_AT = 148,
    CHECKSUM_SIZE = 8,
    TYPE_AT = 156,
    MAGIC_AT = 257,
    /* macOS refuses a write of more than 2 GiB. */
    WRITE_MAX_BYTES = 1 << 20,
};

/* After a failure, the functions that add to an archive do nothing. */
struct archive {
    int fd;
    int error; /* an errno value, or 0 */
};

struct blob {
    struct hutch__hex digest;
    size_t length;
    char path[NAME_SIZE];
};

/* ---- The tar format ---- */

static void put(struct archive *archive, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length && !archive->error; done += WRITE_MAX_BYTES)
        if (hutch__write_all(archive->fd, bytes + done, HUTCH_MIN(length - done, WRITE_MAX_BYTES)) <
            0)
            archive->error = errno;
}

static void put_zeros(struct archive *archive, size_t length)
{
    static const char zeros[2 * BLOCK];
    put(archive, zeros, length);
}

/* Octal digits reach only 8 GiB. A larger size is a binary number with its first bit set. */
static void set_size(char *field, uint64_t size)
{
    if (size >> 33 == 0) {
        snprintf(field, SIZE_SIZE, "%011llo", (unsigned long long)size);
        return;
    }
    field[0] = (char)0x80;
    for (int i = SIZE_SIZE - 1; size; i--, size >>= 8)
        field[i] = (char)(size & 0xff);
}

static void add_file(struct archive *archive, const char *name, const char *bytes, size_t length)
{
    char header[BLOCK] = { 0 };
    snprintf(header, NAME_SIZE, "%s", name);
    memcpy(header + MODE_AT, "0000644", sizeof("0000644"));
    set_size(header + SIZE_AT, length);
    header[TYPE_AT] = '0';
    memcpy(header + MAGIC_AT, "ustar  ", sizeof("ustar  "));
    memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
    unsigned checksum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        checksum += (unsigned char)header[i];
    snprintf(header + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", checksum);
    put(archive, header, BLOCK);
    put(archive, bytes, length);
    put_zeros(archive, (BLOCK - length % BLOCK) % BLOCK);
}

static int finish(struct archive *archive, hutch_error **err)
{
    put_zeros(archive, (size_t)2 * BLOCK);
    errno = archive->error;
    if (errno == ENOMEM)
        return hutch__fail_memory(err);
    return errno ? hutch__fail_errno(err, "cannot write an image's archive in HUTCH_HOME") : 0;
}

/* ---- The files of an image ---- */

static struct blob add_blob(struct archive *archive, const char *bytes, size_t length)
{
    struct blob blob = { .digest = hutch__sha256(bytes, length), .length = length };
    snprintf(blob.path, sizeof(blob.path), BLOBS "%s", blob.digest.text);
    add_file(archive, blob.path, bytes, length);
    return blob;
}

/* Takes ownership of `value`, which is NULL if memory ran out. The caller frees the result. */
static char *text_of(struct archive *archive, json_t *value)
{
    char *text = value ? hutch__json_dumps(value, JSON_COMPACT) : NULL;
    json_decref(value);
    if (!text)
        archive->error = ENOMEM;
    return text;
}

static void add_json_file(struct archive *archive, const char *name, json_t *value)
{
    HUTCH_AUTO_FREE char *text = text_of(archive, value);
    if (text)
        add_file(archive, name, text, strlen(text));
}

static struct blob add_json_blob(struct archive *archive, json_t *value)
{
    HUTCH_AUTO_FREE char *text = text_of(archive, value);
    return text ? add_blob(archive, text, strlen(text)) : (struct blob){ 0 };
}

/* The name is in the config, so that two snapshots with equal files are still two images. */
static struct blob add_config(struct archive *archive, const char *name, const json_t *oci_image,
                              json_t *layer_ids)
{
    json_t *config = hutch__json_copy(oci_image);
    hutch__json_merge(&config,
                      json_pack("{ss ss s{ss sO}}", "created", hutch__timestamp_now().text,
                                "author", name, "rootfs", "type", "layers", "diff_ids", layer_ids));
    return add_json_blob(archive, config);
}

static void add_docker_manifest(struct archive *archive, const char *name,
                                const struct blob *config, json_t *layer_paths)
{
    add_json_file(archive, "manifest.json",
                  json_pack("[{ss s[s] so}]", "Config", config->path, "RepoTags", name, "Layers",
                            layer_paths));
}

static json_t *describe(const struct blob *blob, const char *media_type)
{
    return json_pack("{ss ss+ sI}", "mediaType", media_type, "digest", "sha256:", blob->digest.text,
                     "size", (json_int_t)blob->length);
}

static void add_oci_layout(struct archive *archive, const char *name, const json_t *oci_image,
                           const struct blob *config, const struct blob *layer)
{
    struct blob manifest =
        add_json_blob(archive, json_pack("{si ss so s[o]}", "schemaVersion", 2, "mediaType",
                                         MEDIA_TYPE("manifest.v1+json"), "config",
                                         describe(config, MEDIA_TYPE("config.v1+json")), "layers",
                                         describe(layer, MEDIA_TYPE("layer.v1.tar"))));
    json_t *platform = hutch__json_copy(oci_image);
    json_object_del(platform, "config");
    json_t *entry = describe(&manifest, MEDIA_TYPE("manifest.v1+json"));
    hutch__json_merge(&entry, json_pack("{so s{ss ss ss}}", "platform", platform, "annotations",
                                        "org.opencontainers.image.ref.name", name,
                                        "io.containerd.image.name", name,
                                        "com.apple.containerization.image.name", name));
    add_json_file(archive, "index.json",
                  json_pack("{si s[o]}", "schemaVersion", 2, "manifests", entry));
    add_json_file(archive, "oci-layout", json_pack("{ss}", "imageLayoutVersion", "1.0.0"));
}

int hutch__image_archive_of_stored_layers(int fd, const char *name, const json_t *oci_image,
                                          json_t *layer_ids, bool has_layer_files,
                                          hutch_error **err)
{
    struct archive archive = { .fd = fd };
    json_t *layer_paths = json_array();
    for (size_t i = 0; i < json_array_size(layer_ids); i++) {
        char path[NAME_SIZE];
        snprintf(path, sizeof(path), EMPTY_LAYER, i);
        hutch__json_append(&layer_paths, json_string(path));
        if (has_layer_files)
            add_file(&archive, path, "", 0);
    }
    struct blob config = add_config(&archive, name, oci_image, layer_ids);
    add_docker_manifest(&archive, name, &config, layer_paths);
    return finish(&archive, err);
}

static int add_layer(struct archive *archive, const char *path, struct blob *out, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hutch__fail_errno(err, "cannot open '%s'", path);
    size_t length = (size_t)status.st_size;
    char *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return hutch__fail_errno(err, "cannot read '%s'", path);
    *out = add_blob(archive, bytes, length);
    munmap(bytes, length);
    return 0;
}

int hutch__image_archive_of_one_layer(int fd, const char *name, const json_t *oci_image,
                                      const char *layer_path, uint64_t *layer_bytes,
                                      hutch_error **err)
{
    struct archive archive = { .fd = fd };
    struct blob layer = { 0 };
    HUTCH_TRY(add_layer(&archive, layer_path, &layer, err));
    json_auto_t *layer_ids = json_pack("[s+]", "sha256:", layer.digest.text);
    struct blob config = add_config(&archive, name, oci_image, layer_ids);
    add_docker_manifest(&archive, name, &config, json_pack("[s]", layer.path));
    add_oci_layout(&archive, name, oci_image, &config, &layer);
    *layer_bytes = layer.length;
    return finish(&archive, err);
}
