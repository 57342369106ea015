/* The streams that the server has opened or closed, and which of their targets are still of use. */
#include "receiver_internal.h"

typedef struct closed_stream {
    uint64_t bound;
    uint16_t id;
} closed_stream;

td_inbound *td_find_inbound(const td_receiver *r, uint16_t id) {
    TD_EACH_INBOUND(s, r) {
        if (s->id == id) return s;
    }
    return NULL;
}

void td_free_inbound(td_inbound *s) {
    td_baselines_free(&s->held);
    td_queue_free(&s->gated);
}

static closed_stream *find_closed(const td_receiver *r, uint16_t id) {
    for (size_t i = 0; i < TD_COUNT(r->closed, closed_stream); i++) {
        if (TD_ITEMS(r->closed, closed_stream)[i].id == id) return TD_ITEMS(r->closed, closed_stream) + i;
    }
    return NULL;
}

uint64_t td_closed_bound(const td_receiver *r, uint16_t id) {
    const closed_stream *closed = find_closed(r, id);
    return closed ? closed->bound : 0;
}

/* Checks that a verified message may use its stream. */
td_status td_check_inbound(td_receiver *r, uint16_t id, td_delivery delivery) {
    const td_inbound *s = td_find_inbound(r, id);
    if (s) return s->delivery == delivery ? TD_OK : td_because(r->env, TD_MALFORMED, "a stream changes its delivery");
    if (TD_COUNT(r->streams, td_inbound) < r->env->limits.streams) return TD_OK;
    return td_because(r->env, TD_TOO_MANY_STREAMS, "the server opened more than limits.streams");
}

td_inbound *td_enter_inbound(td_receiver *r, uint16_t id, td_delivery delivery) {
    td_inbound *s = td_find_inbound(r, id);
    if (s) return s;
    s = (td_inbound *)td_push_zeros(&r->streams, sizeof *s);
    if (!s) return NULL;
    s->id = id;
    s->delivery = delivery;
    s->held = td_buffer_on(r->env->heap);
    s->gated = td_queue_on(r->env->heap);
    return s;
}

void td_note_installed(td_receiver *r, td_inbound *s, uint64_t target) {
    for (uint64_t skipped = TD_MAX(s->current, target - TD_MIN(target, TD_REPLAY_SPAN)) + 1; skipped < target; skipped++) {
        s->installed[skipped % TD_REPLAY_SPAN / 64] &= ~((uint64_t)1 << skipped % 64);
    }
    s->installed[target % TD_REPLAY_SPAN / 64] |= (uint64_t)1 << target % 64;
    s->current = TD_MAX(s->current, target);
    s->installed_at = r->env->now;
}

enum td_use td_use_of(const td_receiver *r, uint16_t id, uint64_t target) {
    const td_inbound *s = td_find_inbound(r, id);
    if (target < td_closed_bound(r, id) || (s && target < s->epoch)) return TD_USELESS;
    if (!s || target > s->current) return TD_WANTED;
    if (s->current - target >= TD_REPLAY_SPAN) return TD_USELESS;
    if (s->installed[target % TD_REPLAY_SPAN / 64] >> target % 64 & 1) return TD_DUPLICATE;
    return s->delivery == TD_ARRIVAL ? TD_WANTED : TD_USELESS;
}

/* A duplicate suggests that an ack was lost. */
void td_turn_away(td_receiver *r, uint16_t id, enum td_use use) {
    td_inbound *s = td_find_inbound(r, id);
    r->env->stats.dropped++;
    if (!s || use != TD_DUPLICATE) return;
    td_owe_ack(s, r->env->now);
    s->ack.acked_held = 0;
    r->answers.receipt_urgent |= s->delivery == TD_EVERY;
}

static void remove_stream(td_receiver *r, uint16_t id) {
    td_inbound *s = td_find_inbound(r, id);
    if (s) {
        td_free_inbound(s);
        td_erase(&r->streams, (size_t)((uint8_t *)s - r->streams.data), sizeof *s);
    }
    td_drop_parked(r, id);
    td_drop_useless_partials(r, id);
}

td_status td_receive_close_stream(td_receiver *r, td_reader *body) {
    uint16_t id = td_read_stream(body);
    uint64_t bound = td_read_counter(body);
    if (body->failed) return TD_MALFORMED;
    if (bound > td_closed_bound(r, id)) {
        closed_stream *closed = find_closed(r, id);
        if (!closed) closed = (closed_stream *)td_push(&r->closed, sizeof *closed);
        if (!closed) return td_no_memory(r->env);
        *closed = (closed_stream){bound, id};
        remove_stream(r, id);
    }
    td_queue_control(r->pairing, TD_STREAM_CLOSED, TD_NUMBERS(id, bound));
    return TD_OK;
}
