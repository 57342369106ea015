/* Streams, and what leaves on the fast lane: inputs, datagrams and states. */
#include "sender.h"

/* A later input is of no use to a simulation. */
#define MAX_INPUT_AGE TD_SECOND

enum { INPUTS_OVERHEAD = 20, USUAL_PACKET = 1200 };

static size_t stream_count(const td_sender *s) { return TD_COUNT(s->streams, td_outbound); }

static td_outbound *stream_at(const td_sender *s, size_t index) { return TD_ITEMS(s->streams, td_outbound) + index; }

void td_sender_init(td_sender *s, td_env *env) {
    td_zero(s, sizeof *s);
    s->env = env;
    s->streams = td_buffer_on(env->heap);
    s->undelivered = td_queue_on(env->heap);
    s->outbox.queue = td_queue_on(env->heap);
    s->outbox.current.payload = td_buffer_on(env->heap);
}

td_outbound *td_find_outbound(const td_sender *s, uint16_t id) {
    for (size_t i = 0; i < stream_count(s); i++) {
        if (stream_at(s, i)->id == id) return stream_at(s, i);
    }
    return NULL;
}

static bool repeats_inputs(const td_sender *s, const td_outbound *stream) {
    return stream->way == TD_WAY_INPUT && (!s->pairing || s->pairing->terms.version > 1);
}

static void forget_oldest(td_sender *s, td_outbound *stream) {
    td_queued oldest = td_queue_pop(&stream->queue);
    td_release(oldest.bytes);
    if (stream->way == TD_WAY_POST) s->datagram_cost -= oldest.cost;
    stream->unsent = TD_MIN(stream->unsent, td_queue_length(&stream->queue));
    stream->next += repeats_inputs(s, stream);
}

static void give_up_oldest(td_sender *s, td_outbound *stream) {
    forget_oldest(s, stream);
    s->env->stats.unsent++;
}

bool td_sender_open(td_sender *s, td_pairing *pairing) {
    bool sent_every = s->pairing && s->outbox.taken + td_queue_length(&s->outbox.queue) > 0;
    if (s->pairing) td_outbox_abandon(s);
    for (size_t i = 0; i < stream_count(s); i++) {
        td_outbound *stream = stream_at(s, i);
        /* Inputs that have left were for the server that is gone. */
        while (stream->way == TD_WAY_INPUT && td_queue_length(&stream->queue) > stream->unsent) give_up_oldest(s, stream);
        stream->unsent = td_queue_length(&stream->queue);
        stream->next = 1;
        stream->first_try = 0;
    }
    s->pairing = pairing;
    s->outbox.format = pairing->terms.usual.out;
    return sent_every;
}

void td_sender_reattach(td_sender *s) {
    for (size_t i = 0; i < stream_count(s); i++) stream_at(s, i)->sent_at = 0;
    td_outbox_reattach(s);
}

static td_status check_terms(td_sender *s, uint16_t id, td_bytes bytes) {
    const td_terms *terms = &s->pairing->terms;
    const td_format *format = td_formats_of(terms, id).out;
    const td_outbound *stream = td_find_outbound(s, id);
    size_t place = stream ? (size_t)(stream - stream_at(s, 0)) : stream_count(s);
    if (bytes.size > terms->peer_snapshot)
        return td_because(s->env, TD_TOO_LARGE, "a message exceeds the server's Limits.Incoming");
    if (place >= terms->streams)
        return td_because(s->env, TD_TOO_MANY_STREAMS, "one more stream would exceed the limit of either end");
    if (!format->schema || td_state_is_valid(format->part ? format->part->whole : format->schema, bytes)) return TD_OK;
    return td_because(s->env, TD_MALFORMED, "the server expects a snapshot of the schema on this stream");
}

td_status td_prepare_outgoing(td_sender *s, const td_queued *message, td_shared **narrowed) {
    td_status status = check_terms(s, message->stream, td_shared_bytes(message->bytes));
    if (status != TD_OK) return status;
    const td_schema *part = td_formats_of(&s->pairing->terms, message->stream).out->part;
    td_buffer state = td_buffer_on(s->env->heap);
    if (part) td_state_convert(part->whole, part, td_shared_bytes(message->bytes), &state, SIZE_MAX);
    *narrowed = part ? td_share(&state) : td_retain(message->bytes);
    return *narrowed ? TD_OK : td_no_memory(s->env);
}

static td_status check_submission(td_sender *s, enum td_way way, uint16_t id, td_bytes bytes) {
    td_env *env = s->env;
    const td_outbound *stream = td_find_outbound(s, id);
    size_t packet = td_packet_size(env, td_fast_lane(env));
    if (stream && stream->way != way) return td_because(env, TD_DELIVERY, "the stream was opened by another way of sending");
    if (!stream && stream_count(s) >= env->limits.streams)
        return td_because(env, TD_TOO_MANY_STREAMS, "one more stream would exceed limits.streams");
    if (bytes.size > env->limits.snapshot) return td_because(env, TD_TOO_LARGE, "a message exceeds limits.snapshot");
    if (way == TD_WAY_INPUT && bytes.size > TD_MAX_INPUT)
        return td_because(env, TD_TOO_LARGE, "an input has more than 512 bytes");
    if (way != TD_WAY_SEND && bytes.size + TD_MAX_HEAD > (packet ? packet : USUAL_PACKET)) {
        return td_because(env, TD_TOO_LARGE, "a datagram or state does not fit one packet");
    }
    size_t queued = way == TD_WAY_SEND ? s->outbox.cost : way == TD_WAY_POST ? s->datagram_cost : 0;
    if (!td_fits_queue(queued, bytes.size, env->limits.queue_bytes))
        return td_because(env, TD_QUEUE_FULL, "the queue has reached limits.queue_bytes");
    return s->pairing ? check_terms(s, id, bytes) : TD_OK;
}

td_status td_sender_submit(td_sender *s, enum td_way way, uint16_t id, uint32_t tick, td_bytes bytes) {
    td_env *env = s->env;
    td_status status = check_submission(s, way, id, bytes);
    if (status != TD_OK) return status;
    td_outbound *stream = td_find_outbound(s, id);
    if (!stream) {
        stream = (td_outbound *)td_push(&s->streams, sizeof *stream);
        if (!stream) return td_no_memory(env);
        *stream = (td_outbound){id, way, 1, td_queue_on(env->heap), 0, 0, 0};
    }
    uint8_t delivery = way == TD_WAY_INPUT ? TD_ARRIVAL : (uint8_t)way;
    td_queued message = {td_share_copy(env->heap, bytes), 0, tick, (uint32_t)bytes.size + TD_MESSAGE_COST, id, delivery, false};
    bool queued = message.bytes && td_queue_push(way == TD_WAY_SEND ? &s->outbox.queue : &stream->queue, message);
    td_release(message.bytes);
    if (!queued) return td_no_memory(env);

    if (way == TD_WAY_SEND) s->outbox.cost += message.cost;
    if (way == TD_WAY_POST) s->datagram_cost += message.cost;
    if (way != TD_WAY_SEND) stream->unsent++;
    if (way == TD_WAY_INPUT && td_queue_length(&stream->queue) > TD_MAX_INPUTS) give_up_oldest(s, stream);
    if (way == TD_WAY_PUBLISH && td_queue_length(&stream->queue) > 1) forget_oldest(s, stream);
    return TD_OK;
}

td_snapshot td_raw_snapshot(const td_sender *s, const td_outbound *stream, uint32_t tick, td_bytes state) {
    td_snapshot snapshot;
    td_zero(&snapshot, sizeof snapshot);
    snapshot.stream = stream->id;
    snapshot.delivery = stream->way == TD_WAY_INPUT ? TD_ARRIVAL : (td_delivery)stream->way;
    snapshot.full = true;
    snapshot.raw = true;
    snapshot.keep = stream->way == TD_WAY_PUBLISH && s->pairing->terms.version == 1;
    snapshot.target = stream->next;
    snapshot.base = stream->next;
    snapshot.epoch = 1;
    snapshot.tick = tick;
    snapshot.format = td_formats_of(&s->pairing->terms, stream->id).out->id;
    snapshot.payload = state;
    return snapshot;
}

/* Packs the oldest message of a stream as a snapshot. It returns TD_EMPTY if that has to wait for the next packet. */
static td_status pack_snapshot(td_sender *s, td_outbound *stream, td_packer *packer) {
    const td_queued *message = td_queue_at(&stream->queue, 0);
    td_shared *state = NULL;
    td_status status = td_prepare_outgoing(s, message, &state);
    if (status != TD_OK) return status;
    td_snapshot snapshot = td_raw_snapshot(s, stream, message->tick, td_shared_bytes(state));
    uint8_t head[TD_MAX_HEAD];
    size_t size = td_write_raw_head(head, &s->pairing->out, s->pairing->terms.version, &snapshot, true);
    bool packed = td_pack(packer, td_span(head, size), size - 4, snapshot.payload);
    td_release(state);
    stream->next += packed;
    return packed ? TD_OK : size + snapshot.payload.size > packer->limit ? TD_TOO_LARGE : TD_EMPTY;
}

static void pack_posted(td_sender *s, td_outbound *stream, td_packer *packer) {
    while (td_queue_length(&stream->queue) > 0) {
        td_status status = pack_snapshot(s, stream, packer);
        if (status == TD_EMPTY) return;
        s->env->stats.unsent += status != TD_OK;
        forget_oldest(s, stream);
    }
}

static bool is_overdue(td_sender *s, const td_outbound *stream) {
    return td_due(s->env, stream->sent_at + td_timeout(s->env) + td_ack_delay(s->pairing));
}

static void pack_published(td_sender *s, td_outbound *stream, td_packer *packer) {
    if (!stream->unsent && !(stream->first_try && is_overdue(s, stream))) return;
    td_status status = pack_snapshot(s, stream, packer);
    if (status != TD_OK && status != TD_EMPTY) give_up_oldest(s, stream);
    if (status != TD_OK) return;
    if (stream->unsent) stream->first_try = stream->next - 1;
    stream->unsent = 0;
    stream->sent_at = s->env->now;
}

static void append_input(td_buffer *entries, td_bytes input, uint32_t ticks, td_bytes before) {
    bool same = td_equal(input, before);
    uint64_t resized = input.size != before.size ? TD_RESIZED | input.size << TD_INPUT_FLAG_BITS : 0;
    td_append_varint(entries, (ticks == 1 ? TD_NEXT_TICK : 0u) | (same ? TD_SAME_INPUT : 0u) | resized);
    if (ticks != 1) td_append_varint(entries, ticks);
    for (size_t start = 0; start < input.size && !same; start += 8) {
        uint8_t group[9] = {0};
        size_t size = 1;
        for (size_t i = start; i < TD_MIN(start + 8, input.size); i++) {
            if (input.data[i] == (i < before.size ? before.data[i] : 0)) continue;
            group[0] |= (uint8_t)(1 << i % 8);
            group[size] = input.data[i];
            size++;
        }
        td_append(entries, td_span(group, size));
    }
}

/* Codes as many inputs as fit, from the oldest on, and returns their number. */
static size_t code_inputs(td_sender *s, const td_outbound *stream, td_buffer *entries, size_t room) {
    td_shared *before = NULL;
    uint32_t tick = 0;
    size_t count = 0;
    td_clear(entries);
    for (; count < td_queue_length(&stream->queue); count++) {
        const td_queued *input = td_queue_at(&stream->queue, count);
        td_shared *bytes = NULL;
        if (td_prepare_outgoing(s, input, &bytes) != TD_OK) break;
        size_t size = entries->size;
        append_input(entries, td_shared_bytes(bytes), input->tick - tick, td_shared_bytes(before));
        td_release(before);
        before = bytes;
        tick = input->tick;
        if (entries->size <= room && !entries->failed) continue;
        entries->size = size;
        break;
    }
    td_release(before);
    return count;
}

static void pack_inputs(td_sender *s, td_outbound *stream, td_packer *packer) {
    /* If the game has paused, no new input brings the last ones again. */
    if (!stream->unsent && !is_overdue(s, stream)) return;
    td_buffer entries = td_buffer_on(s->env->heap);
    size_t count = 0;
    /* Old inputs are given up if they would leave no room for a new one. */
    for (; td_queue_length(&stream->queue) > 0; give_up_oldest(s, stream)) {
        size_t length = td_queue_length(&stream->queue);
        count = code_inputs(s, stream, &entries, packer->limit - INPUTS_OVERHEAD);
        if (count == length || count > length - stream->unsent) break;
    }
    if (count > 0 &&
        td_pack_sealed(packer, &s->pairing->out, TD_INPUTS, TD_NUMBERS(stream->id, stream->next), td_contents(&entries))) {
        stream->sent_at = s->env->now;
        stream->unsent = td_queue_length(&stream->queue) - count;
        for (; count > 0 && td_fast_lane(s->env) == TD_RELIABLE; count--) forget_oldest(s, stream);
    }
    td_buffer_free(&entries);
}

/* The game does not say when it submits, so ages count from the next packet that is asked for. */
static void expire(td_sender *s, td_outbound *stream) {
    td_queue *queue = &stream->queue;
    for (size_t i = td_queue_length(queue); i > 0 && !td_queue_at(queue, i - 1)->at; i--)
        td_queue_at(queue, i - 1)->at = s->env->now;
    td_time age = stream->way == TD_WAY_INPUT ? MAX_INPUT_AGE : s->env->limits.pending_age;
    while (td_queue_length(queue) > 0 && td_due(s->env, td_queue_at(queue, 0)->at + age)) give_up_oldest(s, stream);
}

void td_pack_datagrams(td_sender *s, td_packer *packer) {
    for (size_t i = 0; i < stream_count(s); i++) {
        td_outbound *stream = stream_at(s, i);
        if (stream->way != TD_WAY_PUBLISH) expire(s, stream);
        if (!packer || td_queue_length(&stream->queue) == 0) continue;
        if (stream->way == TD_WAY_PUBLISH) {
            pack_published(s, stream, packer);
        } else if (repeats_inputs(s, stream)) {
            pack_inputs(s, stream, packer);
        } else {
            pack_posted(s, stream, packer);
        }
    }
}

td_status td_sender_ack(td_sender *s, uint16_t id, uint64_t target, int bits, td_time delay) {
    td_outbound *stream = td_find_outbound(s, id);
    if (!stream) return td_because(s->env, TD_MALFORMED, "an ack names a stream on which nothing was sent");
    uint64_t end = stream->next + (repeats_inputs(s, stream) ? td_queue_length(&stream->queue) - stream->unsent : 0);
    if (bits < 64) target = td_expand(target, bits, end);
    if (target >= end) return bits < 64 ? TD_OK : td_because(s->env, TD_MALFORMED, "an ack names a snapshot that was never sent");
    if (stream->way == TD_WAY_PUBLISH && target >= stream->first_try) stream->first_try = 0;
    if (!repeats_inputs(s, stream) || target < stream->next) return TD_OK;
    /* An input that came with a later packet looks slow, but then the ack names that later one. */
    td_time sent_at = td_queue_at(&stream->queue, (size_t)(target - stream->next))->at + delay;
    bool was_repeated_alone = target + 1 == end && stream->sent_at > sent_at - delay;
    if (delay < TD_MAX_ACK_DELAY && sent_at <= s->env->now && !was_repeated_alone) td_sample_round_trip(s->env, sent_at);
    while (stream->next <= target) forget_oldest(s, stream);
    return TD_OK;
}
