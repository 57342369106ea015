/*
 * Lets the Go tests drive the library. Each line of the input is a command, and its results end with a line that has only
 * a dot. Times are in microseconds, and bytes in hex or a dash for none.
 */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/client.h"
#include "entities.h"

enum { MOST_STREAMS = 16, MOST_IDS = 16, MOST_HELD = 8 };

static td_config config = {.seed = 1};
static td_stream_config streams[MOST_STREAMS];
static uint64_t ids[MOST_IDS];
static size_t ids_drawn;
static size_t memory_size = TD_DEFAULT_MEMORY;
static td_lanes lanes = {1200, 1200};
/* The stream whose entities are printed, and the number of its schema. */
static int entity_stream = -1, entity_game;
static bool takes = true;
/* A patient client bears any number of bad messages, and lets no wrongly parked delta crowd out a real one. */
static bool patient;
/* From this packet on, damaged copies come before each. Those that hold a block have a number of their own. */
static int64_t packets, damages_from = INT64_MAX, damages_blocks_from = INT64_MAX;
static td_client *client;
static td_netconn *netconn;

/* What the library may still refer to. */
static void *kept[MOST_STREAMS + 2];
static size_t kept_count;

static const char *word(void) {
    const char *next = strtok(NULL, " \n");
    return next ? next : "";
}

static int64_t number(void) { return strtoll(word(), NULL, 10); }

/* The bytes have an allocation of their exact size, so that a read past them is caught. The caller frees it. */
static td_bytes hex(void) {
    const char *digits = word();
    size_t size = strlen(digits) / 2;
    uint8_t *bytes = size ? (uint8_t *)malloc(size) : NULL;
    for (size_t i = 0; i < 2 * size; i++) {
        int digit = digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'a' + 10;
        bytes[i / 2] = (uint8_t)(i % 2 ? bytes[i / 2] | digit : digit << 4);
    }
    return (td_bytes){bytes, size};
}

static void discard(td_bytes bytes) { free((void *)(uintptr_t)bytes.data); }

static void *keep(void *block) {
    if (kept_count == sizeof kept / sizeof *kept) abort();
    kept[kept_count] = block;
    return kept[kept_count++];
}

static void print_hex(td_bytes bytes) {
    putchar(' ');
    if (bytes.size == 0) putchar('-');
    for (size_t i = 0; i < 2 * bytes.size; i++) putchar("0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15]);
}

static void print_line(const char *name, td_bytes bytes) {
    fputs(name, stdout);
    print_hex(bytes);
    putchar('\n');
}

static void print_error(td_status status) {
    if (status != TD_OK && status != TD_EMPTY) printf("error %s\n", td_status_name(status));
}

static void print_message(const char *name, const td_message *m) {
    static const char *const kinds[] = {"latest", "arrival", "every"};
    printf("%s %u %s %" PRIu32, name, m->stream, m->late ? "late" : kinds[m->delivery], m->tick);
    print_line("", m->bytes);
}

/* ---- A client ---- */

static uint64_t next_id(void *context) {
    (void)context;
    return ids[ids_drawn++ % MOST_IDS];
}

static td_stream_config *stream_config(int64_t id) {
    for (size_t i = 0; i < config.stream_count; i++) {
        if (streams[i].stream == id) return &streams[i];
    }
    if (config.stream_count == MOST_STREAMS) abort();
    config.streams = streams;
    streams[config.stream_count].stream = (uint16_t)id;
    return &streams[config.stream_count++];
}

static void set_codecs(void) {
    int64_t id = number();
    unsigned codecs = (unsigned)number();
    td_bytes schema = hex();
    keep((void *)(uintptr_t)schema.data);
    if (codecs) *(id < 0 ? &config.codecs : &stream_config(id)->codecs) = codecs;
    if (schema.size) *(id < 0 ? &config.schema : &stream_config(id)->schema) = schema;
}

static void set_interpolation(void) {
    td_stream_config *stream = stream_config(number());
    stream->interpolate = true;
    stream->tick_rate = (double)number();
}

static void set_ids(void) {
    for (size_t i = 0; i < MOST_IDS; i++) ids[i] = strtoull(word(), NULL, 16);
    config.random = next_id;
}

static void set_limits(void) {
    config.limits.snapshot = (uint32_t)number();
    config.limits.streams = (uint32_t)number();
    config.limits.errors = (uint32_t)number();
}

static void set_lanes(void) {
    lanes.reliable = (size_t)number();
    lanes.unreliable = (size_t)number();
}

static void set_option(void) {
    const char *name = word();
    int64_t value = number();
    if (!strcmp(name, "session")) config.session = value;
    if (!strcmp(name, "watched")) config.watched = value;
    if (!strcmp(name, "version")) config.max_version = (unsigned)value;
    if (!strcmp(name, "seed")) config.seed = (uint64_t)value;
    if (!strcmp(name, "memory")) memory_size = (size_t)value;
    if (!strcmp(name, "entities")) entity_stream = (int)value;
    if (!strcmp(name, "game")) entity_game = (int)value;
    if (!strcmp(name, "patient")) patient = value;
    if (!strcmp(name, "damages-from")) damages_from = value;
    if (!strcmp(name, "damages-blocks-from")) damages_blocks_from = value;
    if (!strcmp(name, "takes")) takes = value;
}

static void start(void) {
    const char *problem;
    if (patient) {
        config.limits.errors = INT32_MAX;
        config.limits.waiting_deltas = 1024;
    }
    if (td_client_init(&client, keep(malloc(memory_size)), memory_size, &config, &problem) == TD_OK) return;
    fprintf(stderr, "driver: %s\n", problem);
    exit(2);
}

static void finish_step(td_time now, td_status status) {
    static bool has_ended;
    td_message message;
    td_packet packet;
    if (!has_ended) print_error(status);
    has_ended |= status != TD_OK && status == td_error(client);
    while (takes) {
        status = td_receive(client, &message);
        if (status == TD_PEER_RESTARTED) continue;
        if (status != TD_OK) break;
        print_message("message", &message);
        if (message.stream == entity_stream) print_changes(entity_game, message.previous, message.bytes);
    }
    while (td_next_packet(client, now, &packet))
        print_line(packet.lane == TD_RELIABLE ? "out reliable" : "out unreliable", packet.bytes);
    if (!has_ended) print_error(td_error(client));
    has_ended |= td_error(client) != TD_OK;
}

static void attach(void) {
    td_time now = number();
    if (!client) start();
    finish_step(now, td_attach(client, lanes, now));
}

static void detach(void) { td_detach(client, number()); }

static void dial(void) {
    if (td_next_dial(client, number())) puts("dial");
}

static bool holds_block(td_bytes packet) {
    td_wire_message message;
    while (packet.size > 0 &&
           td_split(&client->env.crc, &packet, client->pairing ? client->pairing->terms.version : 2, &message)) {
        if (message.version > 1 && (message.kind == TD_BLOCK || message.kind == TD_NAMED_BLOCK)) return true;
    }
    return false;
}

static void handle_damaged_copies(td_bytes packet, td_time now) {
    static td_random random = {1, NULL, NULL};
    for (int round = 0; round < 4 && packet.size > 0; round++) {
        size_t size = round % 2 ? packet.size : td_random_next(&random) % packet.size;
        uint8_t *copy = (uint8_t *)malloc(size + !size);
        td_copy(copy, packet.data, size);
        size_t span = round == 1 ? TD_MIN(size, 12) : size;
        if (round % 2) copy[td_random_next(&random) % span] ^= (uint8_t)(1 << td_random_next(&random) % 8);
        if (packets >= damages_blocks_from || !holds_block(td_span(copy, size))) td_handle(client, copy, size, now);
        free(copy);
    }
}

static void handle(void) {
    td_time now = number();
    td_bytes packet = hex();
    if (packets >= damages_from) handle_damaged_copies(packet, now);
    packets++;
    finish_step(now, td_handle(client, packet.data, packet.size, now));
    discard(packet);
}

static void wait_until(void) { finish_step(number(), TD_OK); }

static void submit(td_status (*call)(td_client *, uint16_t, uint32_t, const void *, size_t)) {
    td_time now = number();
    uint16_t stream = (uint16_t)number();
    uint32_t tick = (uint32_t)number();
    td_bytes bytes = hex();
    td_status status = call(client, stream, tick, bytes.data, bytes.size);
    discard(bytes);
    /* Without a time, the message waits for others to leave with it. */
    if (now < 0) print_error(status);
    if (now >= 0) finish_step(now, status);
}

static void send_message(void) { submit(td_send); }
static void send_input(void) { submit(td_send_input); }
static void post(void) { submit(td_post); }
static void publish(void) { submit(td_publish); }

static void close_client(void) {
    td_time now = number();
    td_close(client, word());
    finish_step(now, TD_OK);
}

/* Gives the first interpolation buffer a state of zeros, as the receiver would. */
static void arrive(void) {
    td_time now = number();
    uint32_t tick = (uint32_t)number();
    td_buffer zeros = td_buffer_on(client->env.heap);
    td_push_zeros(&zeros, (size_t)number());
    td_shared *state = td_share(&zeros);
    if (!state) abort();
    td_playout_add(TD_ITEMS(client->playouts, td_playout), state, tick, TD_START + now);
    td_release(state);
}

static void sample(void) {
    td_time now = number();
    uint16_t stream = (uint16_t)number();
    td_frame f;
    double tick = -1;
    td_server_tick(client, stream, now, &tick);
    if (!td_sample(client, stream, now, &f)) return;
    printf("frame %" PRIu32 " %" PRIu32 " %.17g %d %" PRId64 " %.3f %zu %zu\n", f.earlier_tick, f.later_tick, f.t, f.starved,
           f.delay, tick, f.earlier.size, f.later.size);
    if (stream == entity_stream) print_blends(&f);
}

static void report(void) {
    td_stats stats = td_get_stats(client);
    td_message message;
    printf("state %d\nroundtrip %" PRId64 "\ndeadline %" PRId64 "\n", td_get_state(client), td_round_trip(client),
           td_deadline(client));
    printf("memory %" PRIu64 "\nqueued %" PRIu64 "\nsent %" PRIu64 "\n", stats.memory, stats.queued_bytes, stats.sent_bytes);
    printf("errors %" PRIu64 "\nunsent %" PRIu64 "\nresyncs %" PRIu64 "\n", stats.errors, stats.unsent, stats.resync_requests);
    printf("undrawn %" PRIu64 "\nended %d\n", stats.undrawn, td_error(client));
    print_line("reason", td_close_reason(client));
    while (td_next_undelivered(client, &message)) print_message("undelivered", &message);
}

/* ---- netconn ---- */

static td_netconn *need_netconn(void) {
    if (!netconn && td_netconn_init(&netconn, keep(malloc(TD_NETCONN_MEMORY)), TD_NETCONN_MEMORY, config.seed) != TD_OK) abort();
    return netconn;
}

static void netconn_write(void) {
    bool is_packet = number();
    td_bytes bytes = hex();
    print_error((is_packet ? td_netconn_write_packet : td_netconn_write)(need_netconn(), bytes.data, bytes.size));
    discard(bytes);
}

static void netconn_output(void) {
    td_bytes bytes = td_netconn_output(need_netconn());
    print_line("out", bytes);
    td_netconn_sent(netconn, bytes.size);
}

static void netconn_read(void) {
    td_bytes bytes = hex();
    td_bytes rest = bytes;
    td_netconn_item item;
    td_status status = TD_OK;
    while (status == TD_OK) {
        status = td_netconn_read(need_netconn(), bytes.size ? &rest : NULL, &item);
        if (status == TD_OK) print_line(item.is_packet ? "packet" : "write", item.bytes);
    }
    print_error(status);
    discard(bytes);
}

/* ---- The codecs alone ---- */

static struct {
    td_heap *heap;
    td_format format;
    td_schema *schema;
    td_baseline held[MOST_HELD];
    td_sequence *learned;
    td_sequence_encoder *encoder;
    td_protobuf_sequence protobuf;
    td_block block;
} alone;

static void replace_held(size_t slot, td_shared *state, td_memo *memo) {
    td_release(alone.held[slot].state);
    td_memo_release(alone.heap, alone.held[slot].memo);
    alone.held[slot] = (td_baseline){0, 0, 0, state, memo};
}

/* Starts over with a codec, and prints the memory that the one before did not give back. */
static void use_codec(void) {
    if (!alone.heap) alone.heap = td_heap_init(keep(malloc(4 * TD_DEFAULT_MEMORY)), 4 * TD_DEFAULT_MEMORY);
    for (size_t i = 0; i < MOST_HELD; i++) replace_held(i, NULL, NULL);
    td_schema_free(alone.schema);
    td_free(alone.heap, alone.learned);
    td_free(alone.heap, alone.encoder);
    td_protobuf_sequence_free(alone.heap, &alone.protobuf);
    if (alone.block.bytes.heap) td_block_free(&alone.block);
    if (alone.heap->used) printf("leaked %zu\n", alone.heap->used);
    alone.block = td_block_on(alone.heap);
    alone.schema = NULL;
    alone.learned = td_sequence_new(alone.heap);
    alone.encoder = td_sequence_encoder_new(alone.heap);
    alone.format.codec = (enum td_codec)number();
    td_bytes schema = hex();
    if (schema.size) print_error(td_schema_parse(alone.heap, schema, &alone.schema));
    discard(schema);
}

/* Decodes against the state in one slot, and puts the result in another. */
static void decode(void) {
    const td_baseline *base = &alone.held[number() % MOST_HELD];
    size_t slot = (size_t)number() % MOST_HELD;
    size_t limit = (size_t)number();
    td_bytes payload = hex();
    td_delta delta = {alone.schema, td_shared_bytes(base->state), base->memo, td_span(payload.data, payload.size), limit};
    td_buffer state = td_buffer_on(alone.heap);
    td_memo *memo = NULL;
    td_status status = td_decoder_of(&alone.format)(&delta, &state, &memo);
    if (status == TD_OK) replace_held(slot, td_share(&state), memo);
    if (status == TD_OK) print_line("state", td_shared_bytes(alone.held[slot].state));
    print_error(status);
    td_buffer_free(&state);
    discard(payload);
}

/* Prints the most memory that the codecs have taken since the last call, beyond what they had then. */
static void print_growth(void) {
    static size_t used_before;
    printf("%zu\n", alone.heap->peak - used_before);
    used_before = alone.heap->used;
    alone.heap->peak = used_before;
}

static void decode_block(void) {
    size_t limit = (size_t)number();
    td_bytes payload = hex();
    td_status status = alone.format.codec == TD_CODEC_LEARNED
                           ? td_sequence_decode(alone.learned, &alone.block, payload, limit)
                           : td_protobuf_sequence_decode(&alone.protobuf, &alone.block, payload, limit);
    td_reader bytes = td_reader_on(td_contents(&alone.block.bytes));
    for (size_t i = 0; status == TD_OK && i < TD_COUNT(alone.block.entries, td_entry); i++) {
        td_entry entry = TD_ITEMS(alone.block.entries, td_entry)[i];
        printf("entry %u %" PRIu32, entry.stream, entry.tick);
        print_line("", td_take(&bytes, entry.size));
    }
    print_error(status);
    discard(payload);
}

static void encode_block(void) {
    td_block_clear(&alone.block);
    for (int64_t count = number(); count > 0; count--) {
        uint16_t stream = (uint16_t)number();
        uint32_t tick = (uint32_t)number();
        td_bytes message = hex();
        td_block_add(&alone.block, stream, tick, message);
        discard(message);
    }
    td_buffer payload = td_buffer_on(alone.heap);
    print_error(td_sequence_encode(alone.encoder, &alone.block, &payload));
    print_line("payload", td_contents(&payload));
    td_buffer_free(&payload);
}

int main(void) {
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {{"codecs", set_codecs},
                    {"interpolate", set_interpolation},
                    {"ids", set_ids},
                    {"limits", set_limits},
                    {"lanes", set_lanes},
                    {"option", set_option},
                    {"start", start},
                    {"connect", attach},
                    {"reattach", attach},
                    {"detach", detach},
                    {"dial", dial},
                    {"packet", handle},
                    {"wait", wait_until},
                    {"send", send_message},
                    {"input", send_input},
                    {"post", post},
                    {"publish", publish},
                    {"close", close_client},
                    {"arrive", arrive},
                    {"sample", sample},
                    {"report", report},
                    {"netconn-write", netconn_write},
                    {"netconn-output", netconn_output},
                    {"netconn-read", netconn_read},
                    {"codec", use_codec},
                    {"decode", decode},
                    {"growth", print_growth},
                    {"decode-block", decode_block},
                    {"encode-block", encode_block}};
    const size_t count = sizeof commands / sizeof *commands;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        const char *name = strtok(line, " \n");
        size_t i = 0;
        while (name && i < count && strcmp(commands[i].name, name)) i++;
        if (!name || i == count) abort();
        commands[i].run();
        puts(".");
        fflush(stdout);
    }
    free(line);
    return 0;
}
