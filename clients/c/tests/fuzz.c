/*
 * Targets for libFuzzer. TD_FUZZ names one, and TD_FUZZ_SCHEMA a file of canonical bytes. An input is a series of steps:
 * a byte of options, a 16-bit length and that many bytes. It is linked so that every checksum is zero.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/client.h"
#include "malloc_heap.h"

#define CHECK(condition) ((condition) ? (void)0 : abort())

enum { LIMIT = 1 << 14, FAILS_ALLOCATION = 0x80, MEMORY = 8 << 20 };

uint32_t __wrap_td_crc_update(const td_crc *crc, uint32_t sum, td_bytes bytes);
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t memory[256];
static uint8_t schema_file[1 << 16];
static td_bytes canonical;
static void (*target)(td_reader *steps);
static td_format format;
static volatile uint8_t sink;

static void touch(td_bytes bytes) {
    if (bytes.size > 0) sink = bytes.data[0] ^ bytes.data[bytes.size - 1];
}

uint32_t __wrap_td_crc_update(const td_crc *crc, uint32_t sum, td_bytes bytes) {
    (void)crc;
    touch(bytes);
    return sum;
}

/* Gives the bytes of the next step an allocation of their own, which lasts until the next call. */
static bool next_step(td_reader *steps, unsigned *options, td_bytes *bytes) {
    static uint8_t *copy;
    *options = (unsigned)td_read_fixed(steps, 1);
    uint64_t size = td_read_fixed(steps, 2);
    td_bytes taken = td_take(steps, TD_MIN(size, steps->left));
    free(copy);
    copy = (uint8_t *)malloc(taken.size);
    td_copy(copy, taken.data, taken.size);
    *bytes = td_span(copy, taken.size);
    allocations_until_failure = *options & FAILS_ALLOCATION ? (long)(*options >> 3 & 15) : -1;
    return !steps->failed;
}

static void fuzz_states(td_reader *steps) {
    td_heap *heap = td_heap_init(memory, MEMORY);
    td_schema *schema = NULL;
    CHECK(td_schema_parse(heap, canonical, &schema) == TD_OK);
    bool is_structured = format.codec >= TD_CODEC_FIELDS2 && format.codec <= TD_CODEC_MASK;
    td_buffer base = td_buffer_on(heap);
    td_memo *memo = NULL;
    unsigned options;
    for (td_bytes payload; next_step(steps, &options, &payload);) {
        td_buffer state = td_buffer_on(heap);
        td_memo *next_memo = NULL;
        td_delta delta = {schema, td_contents(&base), memo, payload, LIMIT};
        bool is_raw = options & 1;
        td_status status = (is_raw ? td_decode_raw : td_decoder_of(&format))(&delta, &state, &next_memo);
        if (status != TD_OK) {
            CHECK(!next_memo);
            td_buffer_free(&state);
            continue;
        }
        CHECK(state.size <= LIMIT);
        CHECK(is_raw || !is_structured || !td_state_is_valid(schema, delta.base) ||
              td_state_is_valid(schema, td_contents(&state)));
        td_buffer_free(&base);
        td_memo_release(heap, memo);
        td_fit(&state);
        base = state;
        memo = next_memo;
    }
    td_buffer_free(&base);
    td_memo_release(heap, memo);
    td_schema_free(schema);
    CHECK(heap->used == 0);
}

static void fuzz_blocks(td_reader *steps) {
    td_heap *heap = td_heap_init(memory, MEMORY);
    td_sequence *learned = format.codec == TD_CODEC_LEARNED ? td_sequence_new(heap) : NULL;
    td_protobuf_sequence protobuf = {NULL, NULL, 0, 0};
    td_block block = td_block_on(heap);
    unsigned options;
    for (td_bytes payload; next_step(steps, &options, &payload);) {
        td_status status = learned ? td_sequence_decode(learned, &block, payload, LIMIT)
                                   : td_protobuf_sequence_decode(&protobuf, &block, payload, LIMIT);
        if (status != TD_OK) break;
        size_t total = 0;
        for (size_t i = 0; i < TD_COUNT(block.entries, td_entry); i++) total += TD_ITEMS(block.entries, td_entry)[i].size;
        CHECK(total == block.bytes.size && total <= LIMIT);
    }
    td_block_free(&block);
    td_free(heap, learned);
    td_protobuf_sequence_free(heap, &protobuf);
    CHECK(heap->used == 0);
}

static void fuzz_encoder(td_reader *steps) {
    td_heap *heap = td_heap_init(memory, MEMORY);
    td_sequence_encoder *encoder = td_sequence_encoder_new(heap);
    td_sequence *decoder = td_sequence_new(heap);
    td_block sent = td_block_on(heap);
    td_block received = td_block_on(heap);
    td_buffer payload = td_buffer_on(heap);
    unsigned options;
    for (td_bytes message; next_step(steps, &options, &message);) {
        allocations_until_failure = -1;
        td_block_add(&sent, (uint16_t)((options >> 1 & 7) * 9001 % 65536), (options >> 4) * 0x1f123bb5u, message);
        if (options & 1 && TD_COUNT(sent.entries, td_entry) < TD_MAX_ENTRIES) continue;
        td_clear(&payload);
        CHECK(td_sequence_encode(encoder, &sent, &payload) == TD_OK);
        CHECK(td_sequence_decode(decoder, &received, td_contents(&payload), sent.bytes.size) == TD_OK);
        CHECK(td_equal(td_contents(&sent.bytes), td_contents(&received.bytes)) && sent.entries.size == received.entries.size);
        for (size_t i = 0; i < TD_COUNT(sent.entries, td_entry); i++) {
            td_entry a = TD_ITEMS(sent.entries, td_entry)[i];
            td_entry b = TD_ITEMS(received.entries, td_entry)[i];
            CHECK(a.size == b.size && a.stream == b.stream && a.tick == b.tick);
        }
        td_block_clear(&sent);
    }
}

static void fuzz_schema(td_reader *steps) {
    td_heap *heap = td_heap_init(memory, MEMORY);
    td_schema *schema = NULL;
    unsigned options;
    td_bytes bytes;
    if (next_step(steps, &options, &bytes) && td_schema_parse(heap, bytes, &schema) == TD_OK) {
        while (next_step(steps, &options, &bytes)) {
            td_schema *part = NULL;
            td_state_is_valid(schema, bytes);
            td_schema_agree(schema, bytes, &part);
            td_schema_free(part);
        }
    }
    td_schema_free(schema);
    CHECK(heap->used == 0);
}

static void fuzz_netconn(td_reader *steps) {
    td_netconn *conn;
    td_netconn_item item;
    td_framer framer = {false, false};
    unsigned options;
    CHECK(td_netconn_init(&conn, memory, MEMORY, 1) == TD_OK);
    for (td_bytes bytes; next_step(steps, &options, &bytes);) {
        for (td_bytes rest = bytes; td_framer_split(&framer, &rest, LIMIT, &item.bytes) == TD_OK;) touch(item.bytes);
        uint8_t mark[9] = {0};
        td_bytes answer = td_span(mark, options & 1 ? sizeof mark : 0);
        td_store(mark, 8, ~td_random_next(&(td_random){1, NULL, NULL}));
        while (td_netconn_read(conn, &answer, &item) == TD_OK) touch(item.bytes);
        while (td_netconn_read(conn, &bytes, &item) == TD_OK) touch(item.bytes);
    }
    while (td_netconn_read(conn, NULL, &item) == TD_OK) touch(item.bytes);
}

/* The ids are those of the vectors, so that their packets serve as seeds. */
static uint64_t next_id(void *context) { return 0xc11e000000000000u + ++*(uint64_t *)context; }

/* Makes the checksums of a packet right, and the format of its snapshots the agreed one. */
static void forge(td_client *client, td_bytes packet) {
    td_wire_message message;
    while (packet.size > 0 && td_split(NULL, &packet, client->pairing ? client->pairing->terms.version : 1, &message)) {
        const uint8_t *end = message.kind < TD_SNAPSHOT ? message.bytes.data + message.bytes.size : NULL;
        td_snapshot snapshot;
        if (message.kind == TD_BLOCK && message.body.size >= 4) end = message.body.data + 4;
        if (message.kind == TD_SNAPSHOT && td_parse_snapshot(&message, &snapshot)) {
            end = snapshot.payload.data;
            const td_format *in = client->pairing ? td_formats_of(&client->pairing->terms, snapshot.stream).in : NULL;
            if (in && !snapshot.base_bits) ((td_format *)(uintptr_t)in)->id = snapshot.format;
        }
        if (end) td_zero((void *)(uintptr_t)(end - 4), 4);
    }
}

static void play_frame(td_client *client, td_time now) {
    td_message message;
    td_frame frame;
    double tick;
    while (td_receive(client, &message) == TD_OK) {
        touch(message.bytes);
        touch(message.previous);
    }
    if (td_sample(client, 1, now, &frame)) {
        CHECK(frame.t >= 0 && frame.t <= 1);
        touch(frame.earlier);
        touch(frame.later);
    }
    CHECK(!td_server_tick(client, 1, now, &tick) || (tick >= 0 && tick < 4294967296.0));
}

static void fuzz_packets(td_reader *steps) {
    uint64_t drawn = 0;
    td_stream_config stream = {.stream = 1, .interpolate = true};
    td_config config = {.random = next_id, .random_context = &drawn, .schema = canonical, .streams = &stream, .stream_count = 1};
    config.limits = (td_limits){.snapshot = LIMIT, .streams = 12, .errors = 100};
    td_client *client;
    td_time now = 0;
    unsigned options;
    CHECK(td_client_init(&client, memory, MEMORY, &config, NULL) == TD_OK);
    td_attach(client, (td_lanes){1200, 1200}, now);
    for (td_bytes bytes; next_step(steps, &options, &bytes);) {
        now += (options & 0x40 ? 700 : 10) * TD_MILLISECOND;
        switch (options & 7) {
        case 1: td_send(client, 1, options, bytes.data, bytes.size); break;
        case 2: td_send_input(client, 2, (uint32_t)now, bytes.data, bytes.size); break;
        case 3: (options & 8 ? td_post : td_publish)(client, options & 8 ? 3 : 4, 0, bytes.data, bytes.size); break;
        case 4: td_attach(client, (td_lanes){options & 8 ? 128 : 0, options & 16 ? 128 : 0}, now); break;
        default: forge(client, bytes); td_handle(client, bytes.data, bytes.size, now);
        }
        if (!(options & 0x20)) play_frame(client, now);
        int packets = 0;
        for (td_packet packet; td_next_packet(client, now, &packet); packets++) {
            CHECK(packets < 100000 && packet.bytes.size <= td_packet_size(&client->env, packet.lane));
        }
        CHECK(td_deadline(client) > now);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static const struct {
        const char *name;
        void (*run)(td_reader *);
        enum td_codec codec;
    } targets[] = {{"learned", fuzz_states, TD_CODEC_LEARNED},
                   {"protobuf", fuzz_states, TD_CODEC_PROTOBUF},
                   {"fields", fuzz_states, TD_CODEC_FIELDS},
                   {"fields2", fuzz_states, TD_CODEC_FIELDS2},
                   {"mask", fuzz_states, TD_CODEC_MASK},
                   {"vcdiff", fuzz_states, TD_CODEC_VCDIFF},
                   {"learned-stream", fuzz_blocks, TD_CODEC_LEARNED},
                   {"protobuf-stream", fuzz_blocks, TD_CODEC_PROTOBUF},
                   {"encoder", fuzz_encoder, TD_CODEC_RAW},
                   {"schema", fuzz_schema, TD_CODEC_RAW},
                   {"netconn", fuzz_netconn, TD_CODEC_RAW},
                   {"packets", fuzz_packets, TD_CODEC_RAW}};
    const char *name = getenv("TD_FUZZ");
    const char *path = getenv("TD_FUZZ_SCHEMA");
    (void)argc;
    (void)argv;
    for (size_t i = 0; name && i < sizeof targets / sizeof *targets; i++) {
        if (strcmp(targets[i].name, name)) continue;
        target = targets[i].run;
        format.codec = targets[i].codec;
    }
    FILE *file = target && path ? fopen(path, "rb") : NULL;
    if (!file) {
        fputs("TD_FUZZ must name a target, and TD_FUZZ_SCHEMA a file\n", stderr);
        exit(2);
    }
    canonical = td_span(schema_file, fread(schema_file, 1, sizeof schema_file, file));
    fclose(file);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    td_reader steps = td_reader_on(td_span(data, size));
    allocations_until_failure = -1;
    target(&steps);
    free_all(memory);
    return 0;
}
