/* Fuzzes the decoders of every message that a guest reads. The guest's own dispatch is left out,
 * because it would run the input as commands. */
#include "fuzz/fuzz.h"
#include "wire/background.h"
#include "wire/files.h"

static void check_strings(struct hutch__strings strings)
{
    for (uint32_t i = 0; i < strings.count; i++)
        require(strlen(hutch__read_string(&strings.items)) <= HUTCH_PAYLOAD_MAX &&
                !strings.items.failed);
}

static void read_request(uint16_t kind, struct hutch__reader in)
{
    struct hutch__exec_parameters exec;
    struct hutch__spawn spawn;
    struct hutch__process_io process_io;
    struct hutch__control control;
    HUTCH_AUTO_BUF struct hutch__buf rewritten = { 0 };
    const struct hutch__reader whole = in;
    if (kind == HUTCH_REQUEST_SPAWN && hutch__spawn_read(&in, &spawn))
        hutch__spawn_write(&rewritten, &spawn);
    if (kind == HUTCH_REQUEST_PROCESS_IO && hutch__process_io_read(&in, &process_io))
        hutch__process_io_write(&rewritten, &process_io);
    if (kind == HUTCH_REQUEST_CONTROL && hutch__control_read(&in, &control))
        hutch__control_write(&rewritten, &control);
    if (kind == HUTCH_REQUEST_EXEC && hutch__exec_parameters_read(&in, &exec))
        hutch__exec_parameters_write(&rewritten, &exec);
    require(rewritten.length <= whole.left &&
            (!rewritten.length || memcmp(rewritten.data, whole.next, rewritten.length) == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hutch__reader in = { .next = (const char *)data, .left = size };
    struct hutch__link_window window = { .size = 1 << 14 };
    HUTCH_AUTO_BUF struct hutch__buf out = { 0 };
    for (struct hutch__frame frame; hutch__frame_read(&in, &frame) == HUTCH_PARSE_OK;) {
        struct hutch__hello hello;
        struct hutch__exec_body body;
        struct hutch__entry entry;
        struct hutch__reader payload = frame.payload;
        if (hutch__hello_read(&frame, &hello))
            require(hello.stream_window <= HUTCH_WINDOW_MAX);
        if (frame.type == HUTCH_FRAME_CREDIT)
            hutch__link_window_credit(&window, hutch__read_u32(&payload));
        if (frame.type == HUTCH_FRAME_DATA)
            hutch__link_window_receive(&window, payload.left, &out);
        if (frame.type == HUTCH_FRAME_DATA && hutch__exec_body_read(&payload, &body)) {
            check_strings(body.argv);
            check_strings(body.env);
        }
        if (frame.type == HUTCH_FRAME_OPEN && hutch__entry_read(&frame.payload, &entry))
            require(!hutch__is_path_component(entry.name) || !strchr(entry.name, '/'));
        if (frame.type == HUTCH_FRAME_OPEN) {
            uint16_t kind = hutch__read_u16(&payload);
            hutch__read_u32(&payload);
            read_request(kind, payload);
        }
        require(hutch__link_window_room(&window) <= window.size);
    }
    return 0;
}
