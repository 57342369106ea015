/* Runs of redundant inputs, in which each is coded against the one before. */
#include "receiver_internal.h"

typedef struct input {
    uint32_t tick;
    size_t size;
    uint8_t bytes[TD_MAX_INPUT];
} input;

static void read_input(td_reader *entries, input *in) {
    uint64_t head = td_read_number(entries, ((TD_MAX_INPUT + 1) << TD_INPUT_FLAG_BITS) - 1);
    if (head & TD_RESIZED) {
        size_t size = (size_t)(head >> TD_INPUT_FLAG_BITS);
        if (size > in->size) td_zero(in->bytes + in->size, size - in->size);
        in->size = size;
    }
    in->tick += head & TD_NEXT_TICK ? 1 : (uint32_t)td_read_number(entries, UINT32_MAX);
    uint64_t mask = 0;
    for (size_t i = 0; i < in->size && !(head & TD_SAME_INPUT); i++) {
        if (i % 8 == 0) mask = td_read_fixed(entries, 1);
        if (mask >> i % 8 & 1) in->bytes[i] = (uint8_t)td_read_fixed(entries, 1);
    }
}

td_status td_receive_inputs(td_receiver *r, td_reader *body) {
    uint16_t id = td_read_stream(body);
    uint64_t number = td_read_counter(body);
    td_reader entries = *body;
    input in = {0, 0, {0}};
    size_t count = 0;
    for (; body->left > 0 && count < TD_MAX_INPUTS; count++) read_input(body, &in);
    td_require(body, number != 0 && count > 0 && body->left == 0);
    if (body->failed) return TD_MALFORMED;
    if (number < td_closed_bound(r, id)) {
        r->env->stats.dropped++;
        return TD_OK;
    }
    td_status status = td_check_inbound(r, id, TD_ARRIVAL);
    if (status != TD_OK) return status;
    td_inbound *s = td_enter_inbound(r, id, TD_ARRIVAL);
    if (!s) return td_no_memory(r->env);
    td_owe_ack(s, r->env->now + td_ack_delay(r->pairing));
    in.tick = 0;
    in.size = 0;
    for (; entries.left > 0 && status == TD_OK; number++) {
        read_input(&entries, &in);
        if (number <= s->current) continue;
        if (in.size > r->env->limits.incoming) return td_explain_decoding(r->env, TD_TOO_LARGE);
        status = td_hand_over(r, (td_queued){NULL, 0, in.tick, 0, id, TD_ARRIVAL, false}, td_span(in.bytes, in.size));
        if (status == TD_OK) td_note_installed(r, s, number);
    }
    return status == TD_QUEUE_FULL ? TD_OK : status;
}
