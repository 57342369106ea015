/* Tests of what needs no server: the allocator, the config, the framer, parts, and the first answers of a session. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/client.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static char memory[TD_MIN_MEMORY + 1];

static void fail(const char *condition, int line) {
    fprintf(stderr, "units.c:%d: %s\n", line, condition);
    exit(EXIT_FAILURE);
}

static void heap_keeps_blocks_apart_and_merges_them_again(void) {
    enum { BLOCKS = 200 };
    uint8_t *blocks[BLOCKS] = {NULL};
    size_t sizes[BLOCKS] = {0};
    td_random random = {1, NULL, NULL};
    td_heap *heap = td_heap_init(memory + 1, TD_MIN_MEMORY);
    int refusals = 0;
    for (int round = 0; round < 20000; round++) {
        size_t i = td_random_next(&random) % BLOCKS;
        size_t size = td_random_next(&random) % ((size_t)2 << round % 17);
        uint8_t *block = (uint8_t *)td_realloc(heap, blocks[i], size);
        refusals += !block;
        if (!block) continue;
        CHECK((uintptr_t)block % 16 == 0 && (char *)block + size <= memory + sizeof memory);
        for (size_t at = 0; at < TD_MIN(size, sizes[i]); at += 7) CHECK(block[at] == i);
        memset(block, (int)i, size);
        bool frees = round % 5 == 0;
        if (frees) td_free(heap, block);
        blocks[i] = frees ? NULL : block;
        sizes[i] = frees ? 0 : size;
    }
    for (size_t i = 0; i < BLOCKS; i++) td_free(heap, blocks[i]);
    CHECK(refusals > 0 && heap->used == 0);
    CHECK(!td_alloc(heap, SIZE_MAX) && td_alloc(heap, TD_MIN_MEMORY - 4096));
}

static bool is_refused(td_config config, size_t size, const char *word) {
    td_client *client;
    const char *problem;
    return td_client_init(&client, memory, size, &config, &problem) == TD_CONFIG && !client && strstr(problem, word);
}

static void config_errors_name_their_cause(void) {
    const td_stream_config twice[2] = {{.stream = 3}, {.stream = 3}};
    const td_stream_config backwards = {.tick_rate = -30};
    CHECK(is_refused((td_config){.seed = 1}, 1000, "memory"));
    CHECK(is_refused((td_config){.seed = 0}, TD_MIN_MEMORY, "seed"));
    CHECK(is_refused((td_config){.seed = 1, .codecs = TD_MASK}, TD_MIN_MEMORY, "need a schema"));
    CHECK(is_refused((td_config){.seed = 1, .schema = td_span("[[type]]", 8)}, TD_MIN_MEMORY, "canonical"));
    CHECK(is_refused((td_config){.seed = 1, .limits = {.snapshot = 1 << 20}}, TD_MIN_MEMORY, "limits.snapshot"));
    CHECK(is_refused((td_config){.seed = 1, .limits = {.silence = 10}}, TD_MIN_MEMORY, "limits.silence"));
    CHECK(is_refused((td_config){.seed = 1, .streams = twice, .stream_count = 2}, TD_MIN_MEMORY, "two configs"));
    CHECK(is_refused((td_config){.seed = 1, .streams = &backwards, .stream_count = 1}, TD_MIN_MEMORY, "tick_rate"));
}

static td_client *attached(bool session) {
    td_client *client;
    CHECK(td_client_init(&client, memory, TD_MIN_MEMORY, &(td_config){.seed = 1, .session = session}, NULL) == TD_OK);
    CHECK(td_attach(client, (td_lanes){127, 0}, 0) == TD_CONFIG && td_attach(client, (td_lanes){1200, 0}, 0) == TD_OK);
    return client;
}

/* Calls the client only at its deadlines, until it leaves a state. */
static td_time wait_out(td_client *client, td_state state) {
    td_time now = 0;
    td_packet packet;
    while (td_get_state(client) == state) {
        now = td_deadline(client);
        CHECK(now != TD_NEVER);
        td_next_packet(client, now, &packet);
    }
    return now;
}

static void unanswered_calls_end_by_their_deadlines(void) {
    td_client *client = attached(false);
    CHECK(wait_out(client, TD_STATE_CONNECTING) == 10 * TD_SECOND && td_error(client) == TD_PEER_GONE);
    client = attached(false);
    CHECK(td_handle(client, "HTTP/1.1 400", 12, 0) == TD_NOT_TICKDELTA);
    CHECK(wait_out(client, TD_STATE_CONNECTING) == 10 * TD_SECOND && td_error(client) == TD_NOT_TICKDELTA);
    client = attached(true);
    CHECK(wait_out(client, TD_STATE_CONNECTING) == 5 * TD_SECOND);
    CHECK(wait_out(client, TD_STATE_DETACHED) == 60 * TD_SECOND && td_error(client) == TD_PEER_GONE);
}

/* Calls the client only at its deadlines, until it allows an attempt to dial. */
static td_time wait_to_dial(td_client *client, td_time now) {
    td_packet packet;
    while (!td_next_dial(client, now) && td_error(client) == TD_OK) {
        td_next_packet(client, now, &packet);
        if (td_error(client) == TD_OK) now = td_deadline(client);
    }
    return now;
}

static void dials_back_off_until_the_server_is_given_up(void) {
    td_client *client;
    CHECK(td_client_init(&client, memory, TD_MIN_MEMORY, &(td_config){.seed = 1}, NULL) == TD_OK);
    td_time now = wait_to_dial(client, 0);
    CHECK(now == 0);
    for (td_time most = 100 * TD_MILLISECOND; now < 8 * TD_SECOND; most = TD_MIN(2 * most, TD_SECOND)) {
        td_time pause = wait_to_dial(client, now) - now;
        CHECK(pause > most / 2 && pause <= most);
        now += pause;
    }
    while (td_error(client) == TD_OK) now = wait_to_dial(client, now);
    CHECK(now == 10 * TD_SECOND && td_error(client) == TD_PEER_GONE);
    CHECK(!td_next_dial(attached(false), TD_SECOND));
}

static void datagram_waits_no_longer_than_its_limit(void) {
    td_client *client;
    td_packet packet;
    td_config config = {.seed = 1, .limits = {.pending_age = TD_SECOND}};
    CHECK(td_client_init(&client, memory, TD_MIN_MEMORY, &config, NULL) == TD_OK);
    td_attach(client, (td_lanes){1200, 0}, 0);
    CHECK(td_post(client, 1, 0, "x", 1) == TD_OK);
    td_next_packet(client, 0, &packet);
    td_next_packet(client, TD_SECOND - 1, &packet);
    CHECK(td_get_stats(client).unsent == 0);
    td_next_packet(client, TD_SECOND, &packet);
    CHECK(td_get_stats(client).unsent == 1);
}

static void full_queue_takes_nothing_and_gives_all_back(void) {
    td_client *client = attached(false);
    td_message message;
    int queued = 0;
    while (td_send(client, 1, 0, &queued, sizeof queued) == TD_OK) queued++;
    CHECK(td_send(client, 1, 0, "", 0) == TD_QUEUE_FULL && queued == TD_MIN_MEMORY / 16 / (128 + sizeof queued));
    td_close(client, NULL);
    for (int i = 0; i < queued; i++) CHECK(td_next_undelivered(client, &message) && !memcmp(message.bytes.data, &i, sizeof i));
    CHECK(!td_next_undelivered(client, &message) && td_receive(client, &message) == TD_CLOSED);
}

/* Answers the greeting, and returns the first byte of the token that it had. */
static uint8_t answer(td_client *client, uint8_t verdict) {
    td_packet greeting;
    uint8_t bytes[29] = {[8] = verdict, [9] = 0xaa};
    CHECK(td_next_packet(client, 0, &greeting) && greeting.bytes.size == 36);
    memcpy(bytes, greeting.bytes.data + 8, 8);
    td_store(bytes + 25, 4, td_crc_update(&client->env.crc, 0, td_span(bytes, 25)));
    td_handle(client, bytes, sizeof bytes, 0);
    return greeting.bytes.data[16];
}

static void sessions_act_on_each_answer(void) {
    const td_status endings[] = {TD_OK, TD_SESSION_REFUSED, TD_SERVER_FULL, TD_INCOMPATIBLE};
    for (uint8_t verdict = 0; verdict < 4; verdict++) {
        td_client *client = attached(true);
        answer(client, verdict);
        CHECK(td_error(client) == endings[verdict]);
    }
    td_client *client = attached(true);
    CHECK(answer(client, 0) == 0);
    CHECK(wait_out(client, TD_STATE_CONNECTING) == 2750 * TD_MILLISECOND);
    td_attach(client, (td_lanes){1200, 0}, 0);
    CHECK(answer(client, 1) == 0xaa && td_get_state(client) == TD_STATE_DETACHED);
    td_attach(client, (td_lanes){1200, 0}, 0);
    CHECK(answer(client, 0) == 0);
}

static void framer_takes_both_forms_at_any_cut(void) {
    static const char stream[] = "\0\0\0\2hi\xfe\0\0\1\2ho\0";
    td_bytes packet;
    for (size_t cut = 0; cut < sizeof stream - 1; cut++) {
        td_framer framer = {false, false};
        td_bytes rest = td_span(stream, cut);
        int packets = 0;
        while (td_framer_split(&framer, &rest, 2, &packet) == TD_OK) packets++;
        rest.size += sizeof stream - 1 - cut;
        while (packets < 2 && td_framer_split(&framer, &rest, 2, &packet) == TD_OK) packets++;
        CHECK(packets == 2 && td_equal(packet, td_span("ho", 2)) &&
              td_framer_split(&framer, &rest, 2, &packet) == TD_PEER_CLOSED);
    }
    CHECK(td_framer_split(&(td_framer){false, false}, &(td_bytes){(const uint8_t *)stream, 4}, 1, &packet) == TD_TOO_LARGE);
    CHECK(td_framer_split(&(td_framer){true, false}, &(td_bytes){(const uint8_t *)"\x81\0", 2}, 9, &packet) == TD_MALFORMED);
}

static void give_part(td_receiver *receiver, uint64_t count, uint64_t index) {
    uint8_t bytes[16] = {0, 1}; /* The stream and the target. */
    size_t size = 2 + td_store_varint(bytes + 2, 2 * count);
    size += td_store_varint(bytes + size, index);
    td_reader body = td_reader_on(td_span(bytes, size + 1));
    CHECK(td_receive_part(receiver, &body) == TD_OK);
}

static void parts_far_ahead_count_as_lost_until_the_gap_is_filled(void) {
    enum { COUNT = 6000, KEPT = 4096 };
    td_client *client = attached(false);
    td_pairing pairing = {.env = &client->env};
    td_receiver receiver;
    td_receiver_init(&receiver, &pairing, &client->inbox, &client->playouts);
    for (uint64_t left = COUNT; left > 0; left--) give_part(&receiver, COUNT, left - 1);
    CHECK(client->env.stats.dropped == COUNT - KEPT);
    for (uint64_t index = KEPT; index < COUNT - 1; index++) give_part(&receiver, COUNT, index);
    CHECK(client->env.stats.dropped == COUNT - KEPT);
}

int main(void) {
    heap_keeps_blocks_apart_and_merges_them_again();
    config_errors_name_their_cause();
    unanswered_calls_end_by_their_deadlines();
    dials_back_off_until_the_server_is_given_up();
    datagram_waits_no_longer_than_its_limit();
    full_queue_takes_nothing_and_gives_all_back();
    sessions_act_on_each_answer();
    framer_takes_both_forms_at_any_cut();
    parts_far_ahead_count_as_lost_until_the_gap_is_filled();
    return EXIT_SUCCESS;
}
