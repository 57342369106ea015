/* Streams, snapshots and inputs. */
#include "receiver.h"

enum { MAX_GATED = 16 };

typedef struct closed_stream {
    uint64_t bound;
    uint16_t id;
} closed_stream;

/* A delta whose baseline may yet come. It has its numbers as the wire had them. */
typedef struct parked_delta {
    td_snapshot delta;
    td_shared *payload;
    td_time until;
} parked_delta;

/* A snapshot, placed against what the receiver holds. */
typedef struct incoming {
    td_snapshot snapshot;
    td_baseline base;
    enum td_use use;
} incoming;

void td_receiver_init(td_receiver *r, td_pairing *pairing, td_inbox *inbox, td_buffer *playouts) {
    td_zero(r, sizeof *r);
    r->env = pairing->env;
    r->pairing = pairing;
    r->inbox = inbox;
    r->playouts = playouts;
    td_buffer *buffers[] = {&r->streams, &r->closed, &r->parked, &r->partials, &r->blocks.models, &r->blocks.front};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) *buffers[i] = td_buffer_on(r->env->heap);
    r->blocks.format = pairing->terms.usual.in;
}

void td_forget_baselines(td_buffer *baselines, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++) {
        td_release(TD_ITEMS(*baselines, td_baseline)[i].state);
        td_memo_release(baselines->heap, TD_ITEMS(*baselines, td_baseline)[i].memo);
    }
    td_erase(baselines, first * sizeof(td_baseline), count * sizeof(td_baseline));
}

static size_t held_count(const td_inbound *s) { return TD_COUNT(s->held, td_baseline); }

static td_baseline *held_at(const td_inbound *s, size_t index) { return TD_ITEMS(s->held, td_baseline) + index; }

static size_t held_before(const td_inbound *s, uint64_t target) {
    size_t count = 0;
    while (count < held_count(s) && held_at(s, count)->target < target) count++;
    return count;
}

uint64_t td_newest_held(const td_inbound *s) { return held_count(s) ? held_at(s, held_count(s) - 1)->target : 0; }

bool td_holds(const td_inbound *s, uint64_t target) { return held_before(s, target) < held_before(s, target + 1); }

static void free_stream(td_inbound *s) {
    td_forget_baselines(&s->held, 0, held_count(s));
    td_buffer_free(&s->held);
    td_queue_free(&s->gated);
}

static parked_delta unpark(td_receiver *r, size_t index) {
    parked_delta parked = TD_ITEMS(r->parked, parked_delta)[index];
    td_erase(&r->parked, index * sizeof parked, sizeof parked);
    r->parked_bytes -= parked.delta.payload.size;
    return parked;
}

void td_receiver_free(td_receiver *r) {
    TD_EACH_INBOUND(s, r) free_stream(s);
    while (r->parked.size > 0) td_release(unpark(r, 0).payload);
    while (r->partials.size > 0) td_abandon_oldest_partial(r);
    td_blocks_free(&r->blocks);
    td_buffer *buffers[] = {&r->streams, &r->closed, &r->parked, &r->partials};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) td_buffer_free(buffers[i]);
}

td_inbound *td_find_inbound(const td_receiver *r, uint16_t id) {
    TD_EACH_INBOUND(s, r) {
        if (s->id == id) return s;
    }
    return NULL;
}

static closed_stream *find_closed(const td_receiver *r, uint16_t id) {
    for (size_t i = 0; i < TD_COUNT(r->closed, closed_stream); i++) {
        if (TD_ITEMS(r->closed, closed_stream)[i].id == id) return TD_ITEMS(r->closed, closed_stream) + i;
    }
    return NULL;
}

static uint64_t bound_of(const td_receiver *r, uint16_t id) {
    const closed_stream *closed = find_closed(r, id);
    return closed ? closed->bound : 0;
}

/* Checks that a verified message may use its stream. */
static td_status check_stream(td_receiver *r, uint16_t id, td_delivery delivery) {
    const td_inbound *s = td_find_inbound(r, id);
    if (s) return s->delivery == delivery ? TD_OK : td_because(r->env, TD_MALFORMED, "a stream changes its delivery");
    if (TD_COUNT(r->streams, td_inbound) < r->env->limits.streams) return TD_OK;
    return td_because(r->env, TD_TOO_MANY_STREAMS, "the server opened more than limits.streams");
}

static td_inbound *enter_stream(td_receiver *r, uint16_t id, td_delivery delivery) {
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

static void note_installed(td_receiver *r, td_inbound *s, uint64_t target) {
    for (uint64_t skipped = TD_MAX(s->current, target - TD_MIN(target, TD_REPLAY_SPAN)) + 1; skipped < target; skipped++) {
        s->installed[skipped % TD_REPLAY_SPAN / 64] &= ~((uint64_t)1 << skipped % 64);
    }
    s->installed[target % TD_REPLAY_SPAN / 64] |= (uint64_t)1 << target % 64;
    s->current = TD_MAX(s->current, target);
    s->installed_at = r->env->now;
}

enum td_use td_use_of(const td_receiver *r, uint16_t id, uint64_t target) {
    const td_inbound *s = td_find_inbound(r, id);
    if (target < bound_of(r, id) || (s && target < s->epoch)) return TD_USELESS;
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

static void ask_for_resync(td_receiver *r, uint16_t id, uint64_t base) {
    td_inbound *s = td_find_inbound(r, id);
    td_time *asked_at = s ? &s->asked_at : &r->asked_at;
    if (td_since(r->env, *asked_at) < TD_RESYNC_GAP) return;
    *asked_at = r->env->now;
    r->env->stats.resync_requests++;
    td_queue_control(r->pairing, TD_RESYNC, TD_NUMBERS(id, base & 0xffff));
}

static void give_up(td_receiver *r, const td_snapshot *delta) {
    r->env->stats.dropped++;
    ask_for_resync(r, delta->stream, delta->base);
}

static void give_up_oldest_parked(td_receiver *r) {
    parked_delta oldest = unpark(r, 0);
    give_up(r, &oldest.delta);
    td_release(oldest.payload);
}

bool td_shed(td_receiver *r, const td_shared *needed) {
    if (r->parked.size > 0) {
        give_up_oldest_parked(r);
        return true;
    }
    td_inbound *fullest = NULL;
    size_t most = 0;
    TD_EACH_INBOUND(s, r) {
        size_t spare = held_count(s) - (held_count(s) > 0 && held_at(s, held_count(s) - 1)->state == needed);
        if (spare > most) fullest = s;
        most = TD_MAX(most, spare);
    }
    if (most <= 1 && td_abandon_oldest_partial(r)) return true;
    for (size_t i = 0; i < TD_COUNT(*r->playouts, td_playout) && most <= 1; i++) {
        if (td_playout_shed(TD_ITEMS(*r->playouts, td_playout) + i)) return true;
    }
    size_t oldest = fullest && held_at(fullest, 0)->state == needed;
    if (!fullest || oldest == held_count(fullest)) return false;
    td_forget_baselines(&fullest->held, oldest, 1);
    r->env->stats.dropped++;
    return true;
}

void td_receiver_run_timers(td_receiver *r) {
    TD_EACH_INBOUND(s, r) {
        while (held_count(s) > 0 && held_at(s, 0)->until && td_due(r->env, held_at(s, 0)->until))
            td_forget_baselines(&s->held, 0, 1);
    }
    while (r->parked.size > 0 && td_due(r->env, TD_ITEMS(r->parked, parked_delta)->until)) give_up_oldest_parked(r);
    td_run_partial_timers(r);
}

/* ---- Handing over ---- */

/* Sets the bytes of a message to a verified state, as this end's schema has it. */
static td_status prepare(td_receiver *r, td_queued *message, td_shared *state, bool is_checked) {
    const td_format *format = td_formats_of(&r->pairing->terms, message->stream).in;
    td_bytes bytes = td_shared_bytes(state);
    message->cost = (uint32_t)bytes.size + TD_MESSAGE_COST;
    if (format->schema && !is_checked && !td_state_is_valid(format->schema, bytes)) {
        return td_because(r->env, TD_MALFORMED, "a state does not follow the schema");
    }
    if (!format->part) {
        message->bytes = td_retain(state);
        return TD_OK;
    }
    td_buffer widened = td_buffer_on(r->env->heap);
    td_state_convert(format->part, format->part->whole, bytes, &widened, r->env->limits.snapshot);
    if (widened.size > r->env->limits.snapshot) {
        td_buffer_free(&widened);
        return td_because(r->env, TD_TOO_LARGE, "in this end's schema a state exceeds limits.snapshot");
    }
    message->bytes = td_share(&widened);
    return message->bytes ? TD_OK : td_no_memory(r->env);
}

static bool put_latest(td_receiver *r, td_inbound *s, td_queued message, uint64_t after) {
    if (!td_inbox_put_latest(r->inbox, message, &s->slot, after)) return false;
    for (size_t i = 0; i < TD_COUNT(*r->playouts, td_playout); i++) {
        td_playout *playout = TD_ITEMS(*r->playouts, td_playout) + i;
        if (playout->stream == s->id) td_playout_add(playout, message.bytes, message.tick, r->env->now);
    }
    return true;
}

/* Keeping only the newest of the states that wait would show nothing for as long as the messages lag behind. */
static bool put_or_gate(td_receiver *r, td_inbound *s, td_queued message, uint64_t after) {
    size_t count = td_queue_length(&s->gated);
    if (after <= r->inbox->arrived && count == 0) return put_latest(r, s, message, after);
    message.at = (td_time)after;
    td_queued *last = count ? td_queue_at(&s->gated, count - 1) : NULL;
    if (!last || (count < MAX_GATED && last->at < message.at)) return td_queue_push(&s->gated, message);
    td_release(last->bytes);
    td_retain(message.bytes);
    *last = message;
    r->env->stats.dropped++;
    return true;
}

static void open_gates(td_receiver *r) {
    TD_EACH_INBOUND(s, r) {
        while (td_queue_length(&s->gated) > 0) {
            td_queued first = *td_queue_at(&s->gated, 0);
            if ((uint64_t)first.at > r->inbox->arrived || !put_latest(r, s, first, (uint64_t)first.at)) break;
            td_release(td_queue_pop(&s->gated).bytes);
        }
    }
}

/* Queues a prepared message for the game, and releases it. Only a Latest one needs its stream. */
static td_status put(td_receiver *r, td_inbound *s, td_queued message, uint64_t after) {
    td_stats *stats = &r->env->stats;
    td_status status = td_inbox_has_room(r->inbox, &message) ? TD_OK : TD_QUEUE_FULL;
    if (status == TD_OK) {
        bool stored = message.delivery == TD_LATEST ? put_or_gate(r, s, message, after) : td_inbox_put(r->inbox, message);
        if (!stored) status = td_no_memory(r->env);
    }
    stats->dropped += status == TD_QUEUE_FULL;
    stats->installed += status == TD_OK;
    stats->installed_bytes += status == TD_OK ? message.bytes->buffer.size : 0;
    td_release(message.bytes);
    if (message.delivery == TD_EVERY || message.delivery == TD_LATEST) open_gates(r);
    return status;
}

td_status td_hand_over(td_receiver *r, td_queued message, td_bytes bytes) {
    td_shared *state = td_share_copy(r->env->heap, bytes);
    while (!state && td_shed(r, NULL)) state = td_share_copy(r->env->heap, bytes);
    td_status status = state ? prepare(r, &message, state, false) : td_no_memory(r->env);
    td_release(state);
    return status == TD_OK ? put(r, NULL, message, 0) : status;
}

/* ---- Snapshots ---- */

/* Completes the numbers of a delta, and returns its baseline. That has no state if it is not held. */
static td_baseline rebase(const td_inbound *s, td_snapshot *delta) {
    td_baseline base = {td_expand(delta->base, delta->base_bits, s->current), 0, 0, NULL, NULL};
    for (size_t i = held_count(s); i > 0 && !base.state; i--) {
        const td_baseline *held = held_at(s, i - 1);
        if (held->target == base.target || (delta->base_bits == 16 && (held->target & 0xffff) == delta->base)) base = *held;
    }
    delta->base = base.target;
    delta->epoch = s->epoch;
    delta->target += base.target;
    delta->tick += base.tick;
    return base;
}

/* It changes nothing, since nothing in the snapshot is verified yet. */
static incoming place(const td_receiver *r, const td_snapshot *parsed) {
    incoming in = {*parsed, {0, 0, 0, NULL, NULL}, TD_WANTED};
    td_snapshot *snapshot = &in.snapshot;
    const td_inbound *s = td_find_inbound(r, snapshot->stream);
    if (s && snapshot->base_bits) in.base = rebase(s, snapshot);
    if (s && snapshot->base_bits && r->pairing->terms.version > 1) snapshot->delivery = s->delivery;
    if (s || !snapshot->base_bits) in.use = td_use_of(r, snapshot->stream, snapshot->target);
    if (s && snapshot->epoch < s->epoch) in.use = TD_USELESS;
    if (snapshot->delivery != TD_EVERY) return in;
    snapshot->order = td_expand(snapshot->order, 16, r->inbox->arrived);
    if (snapshot->order != r->inbox->arrived) in.use = snapshot->order < r->inbox->arrived ? TD_DUPLICATE : TD_USELESS;
    return in;
}

static bool lacks_base(const incoming *in) { return in->snapshot.base_bits && !in->base.state; }

td_status td_explain_decoding(td_env *env, td_status status) {
    if (status == TD_MEMORY) return td_no_memory(env);
    return td_because(env, status, status == TD_TOO_LARGE ? "a message exceeds limits.incoming" : "the codec refuses a payload");
}

/* Rebuilds and verifies a snapshot in spare memory. */
static td_status rebuild(td_receiver *r, incoming *in, td_baseline *made) {
    td_env *env = r->env;
    td_snapshot *snapshot = &in->snapshot;
    const td_format *format = td_formats_of(&r->pairing->terms, snapshot->stream).in;
    if (!snapshot->base_bits && snapshot->format != (format->id & 0xffff)) {
        return td_because(env, TD_FORMAT, "a snapshot names another codec or schema than the agreed one");
    }
    snapshot->format = format->id;
    td_decoder *decode = snapshot->raw ? td_decode_raw : td_decoder_of(format);
    td_delta delta = {format->schema, td_shared_bytes(in->base.state), in->base.memo, snapshot->payload, env->limits.incoming};
    td_buffer state = td_buffer_on(env->heap);
    td_status status;
    do {
        td_buffer_free(&state);
        status = decode(&delta, &state, &made->memo);
    } while (status == TD_MEMORY && td_shed(r, in->base.state));
    if (status != TD_OK) {
        status = td_explain_decoding(env, status);
    } else if (td_snapshot_checksum(&r->pairing->in, snapshot, td_contents(&state)) != snapshot->checksum) {
        status = td_because(env, TD_CHECKSUM, "a snapshot is damaged, or belongs to another connection");
    } else {
        made->state = td_share(&state);
        if (!made->state) status = td_no_memory(env);
    }
    td_buffer_free(&state);
    return status;
}

/* Lets go of what the sender has moved past. */
static void advance(td_receiver *r, td_inbound *s, const td_snapshot *snapshot) {
    if (snapshot->epoch > s->epoch) td_forget_baselines(&s->held, 0, held_count(s));
    s->epoch = TD_MAX(s->epoch, snapshot->epoch);
    s->tick = snapshot->tick;
    note_installed(r, s, snapshot->target);
    size_t passed = held_before(s, snapshot->base);
    if (s->delivery != TD_ARRIVAL) td_forget_baselines(&s->held, 0, passed);
    /* A late datagram may still name one of them. */
    for (size_t i = 0; i < passed && s->delivery == TD_ARRIVAL; i++) {
        if (!held_at(s, i)->until) held_at(s, i)->until = r->env->now + r->env->limits.waiting_age;
    }
}

/* If it keeps the snapshot as a baseline, it takes the state and the memo out of made. */
static td_status install(td_receiver *r, const td_snapshot *snapshot, td_baseline *made) {
    td_status status = check_stream(r, snapshot->stream, snapshot->delivery);
    if (status != TD_OK) return status;
    td_queued message = {NULL, 0, snapshot->tick, 0, snapshot->stream, (uint8_t)snapshot->delivery, false};
    /* A codec with a schema checks what it changes, and the baseline was checked before. */
    status = prepare(r, &message, made->state, !snapshot->raw);
    if (status != TD_OK) return status;
    td_inbound *s = enter_stream(r, snapshot->stream, snapshot->delivery);
    if (!s || !td_reserve(&s->held, sizeof *made)) {
        td_release(message.bytes);
        return td_no_memory(r->env);
    }
    message.late = snapshot->target < s->current;
    status = put(r, s, message, snapshot->order);
    if (status != TD_OK) return status == TD_QUEUE_FULL ? TD_OK : status;

    td_plan_ack(r, s, snapshot);
    advance(r, s, snapshot);
    td_drop_useless_partials(r, s->id);
    if (!snapshot->keep) return TD_OK;
    *(td_baseline *)td_insert(&s->held, held_before(s, snapshot->target) * sizeof *made, sizeof *made) = *made;
    td_zero(made, sizeof *made);
    /* A sender has its baseline and its pending records in play. The rest is for late datagrams. */
    if (held_count(s) > 2 * ((size_t)r->env->limits.pending_records + 1)) td_forget_baselines(&s->held, 0, 1);
    return TD_OK;
}

static td_status verify_and_install(td_receiver *r, incoming *in, bool *verified) {
    td_baseline made = {in->snapshot.target, in->snapshot.tick, 0, NULL, NULL};
    td_status status = rebuild(r, in, &made);
    *verified = status == TD_OK;
    if (*verified) {
        td_pairing_heard(r->pairing);
        status = install(r, &in->snapshot, &made);
    } else if (in->snapshot.base_bits) {
        /* The fault may be the baseline's. If it was the message's, an ack overtakes the request. */
        ask_for_resync(r, in->snapshot.stream, in->snapshot.base);
    }
    td_release(made.state);
    td_memo_release(r->env->heap, made.memo);
    return status;
}

static void park(td_receiver *r, const td_snapshot *delta) {
    const td_limits *limits = &r->env->limits;
    /* The lane of an Every stream keeps order, so its baseline is not on its way. */
    if (delta->delivery == TD_EVERY || delta->payload.size > limits->waiting_bytes) {
        give_up(r, delta);
        return;
    }
    while (TD_COUNT(r->parked, parked_delta) >= limits->waiting_deltas ||
           r->parked_bytes + delta->payload.size > limits->waiting_bytes) {
        give_up_oldest_parked(r);
    }
    td_shared *payload = td_reserve(&r->parked, sizeof(parked_delta)) ? td_share_copy(r->env->heap, delta->payload) : NULL;
    if (!payload) {
        give_up(r, delta);
        return;
    }
    parked_delta parked = {*delta, payload, r->env->now + limits->waiting_age};
    parked.delta.payload = td_shared_bytes(payload);
    r->parked_bytes += delta->payload.size;
    td_append(&r->parked, td_span(&parked, sizeof parked));
}

/* Deals with the parked delta of the lowest target that an install has made usable or useless, if there is one. */
static bool settle_one_parked(td_receiver *r, uint16_t id) {
    size_t best = SIZE_MAX;
    incoming next;
    td_zero(&next, sizeof next);
    for (size_t i = 0; i < TD_COUNT(r->parked, parked_delta); i++) {
        const td_snapshot *delta = &TD_ITEMS(r->parked, parked_delta)[i].delta;
        if (delta->stream != id) continue;
        incoming in = place(r, delta);
        if ((in.use == TD_WANTED && lacks_base(&in)) || (best != SIZE_MAX && in.snapshot.target >= next.snapshot.target))
            continue;
        best = i;
        next = in;
    }
    if (best == SIZE_MAX) return false;
    td_shared *payload = unpark(r, best).payload;
    bool verified;
    if (next.use != TD_WANTED) td_turn_away(r, id, next.use);
    td_status status = next.use == TD_WANTED ? verify_and_install(r, &next, &verified) : TD_OK;
    r->refused_parked += status != TD_OK && status != TD_MEMORY;
    td_release(payload);
    return true;
}

td_status td_receive_snapshot(td_receiver *r, const td_wire_message *message, bool *verified) {
    td_snapshot parsed;
    if (!td_parse_snapshot(message, &parsed)) return td_because(r->env, TD_MALFORMED, "the head of a snapshot cannot be read");
    incoming in = place(r, &parsed);
    if (in.use != TD_WANTED || (lacks_base(&in) && !r->pairing->confirmed_at)) {
        td_turn_away(r, parsed.stream, in.use);
        return TD_OK;
    }
    if (lacks_base(&in)) {
        park(r, &parsed);
        return TD_OK;
    }
    td_status status = verify_and_install(r, &in, verified);
    for (bool more = status == TD_OK; more;) more = settle_one_parked(r, parsed.stream);
    return status;
}

/* ---- Inputs, and closing ---- */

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
    if (number < bound_of(r, id)) {
        r->env->stats.dropped++;
        return TD_OK;
    }
    td_status status = check_stream(r, id, TD_ARRIVAL);
    if (status != TD_OK) return status;
    td_inbound *s = enter_stream(r, id, TD_ARRIVAL);
    if (!s) return td_no_memory(r->env);
    td_owe_ack(s, r->env->now + td_ack_delay(r->pairing));
    in.tick = 0;
    in.size = 0;
    for (; entries.left > 0 && status == TD_OK; number++) {
        read_input(&entries, &in);
        if (number <= s->current) continue;
        if (in.size > r->env->limits.incoming) return td_explain_decoding(r->env, TD_TOO_LARGE);
        status = td_hand_over(r, (td_queued){NULL, 0, in.tick, 0, id, TD_ARRIVAL, false}, td_span(in.bytes, in.size));
        if (status == TD_OK) note_installed(r, s, number);
    }
    return status == TD_QUEUE_FULL ? TD_OK : status;
}

static void remove_stream(td_receiver *r, uint16_t id) {
    td_inbound *s = td_find_inbound(r, id);
    if (s) {
        free_stream(s);
        td_erase(&r->streams, (size_t)((uint8_t *)s - r->streams.data), sizeof *s);
    }
    for (size_t i = TD_COUNT(r->parked, parked_delta); i > 0; i--) {
        if (TD_ITEMS(r->parked, parked_delta)[i - 1].delta.stream == id) td_release(unpark(r, i - 1).payload);
    }
    td_drop_useless_partials(r, id);
}

td_status td_receive_close_stream(td_receiver *r, td_reader *body) {
    uint16_t id = td_read_stream(body);
    uint64_t bound = td_read_counter(body);
    if (body->failed) return TD_MALFORMED;
    if (bound > bound_of(r, id)) {
        closed_stream *closed = find_closed(r, id);
        if (!closed) closed = (closed_stream *)td_push(&r->closed, sizeof *closed);
        if (!closed) return td_no_memory(r->env);
        *closed = (closed_stream){bound, id};
        remove_stream(r, id);
    }
    td_queue_control(r->pairing, TD_STREAM_CLOSED, TD_NUMBERS(id, bound));
    return TD_OK;
}
