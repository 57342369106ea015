/* Snapshots that come in parts or shards. */
#include "assembly.h"
#include "receiver_internal.h"

enum { MAX_PARTS = 1 << 20, MAX_DATA_SHARDS = 127, MAX_ABANDONED = 256, LOSS_SAMPLE = 64 };
/* A part this far beyond the first missing one counts as lost. Else parts in reverse order would take quadratic time to sort. */
enum { MAX_PARTS_AHEAD = 4096 };

typedef struct piece {
    uint16_t stream;
    uint64_t target;
    uint32_t count, index, padding;
    bool wants_ack, is_shard;
    td_bytes data;
} piece;

/* Partials are in the order in which they were last heard of. */
typedef struct partial {
    td_assembly assembly;
    uint16_t stream;
    uint64_t target;
    size_t shard_size; /* Zero for parts. */
    td_time heard_at;
    bool ack_due;
} partial;

static partial *partial_at(const td_receiver *r, size_t index) { return TD_ITEMS(r->partials, partial) + index; }

static partial remove_partial(td_receiver *r, size_t index) {
    partial p = *partial_at(r, index);
    td_erase(&r->partials, index * sizeof p, sizeof p);
    return p;
}

static void drop_partial(td_receiver *r, size_t index) {
    partial p = remove_partial(r, index);
    td_assembly_free(&p.assembly);
    r->env->stats.dropped++;
}

bool td_abandon_oldest_partial(td_receiver *r) {
    if (r->partials.size == 0) return false;
    drop_partial(r, 0);
    if (r->abandoned == 0) r->abandoned_at = r->env->now;
    r->abandoned++;
    return true;
}

void td_drop_useless_partials(td_receiver *r, uint16_t id) {
    r->abandoned = 0;
    for (size_t i = TD_COUNT(r->partials, partial); i > 0; i--) {
        const partial *p = partial_at(r, i - 1);
        if (p->stream == id && td_use_of(r, id, p->target) != TD_WANTED) drop_partial(r, i - 1);
    }
}

/* This is patient, because a stream that shares a slow link with many gets a part only now and then. */
void td_run_partial_timers(td_receiver *r) {
    td_time patience = TD_MAX(r->env->limits.silence, r->env->limits.stall);
    while (r->partials.size > 0 && td_due(r->env, partial_at(r, 0)->heard_at + patience)) td_abandon_oldest_partial(r);
}

void td_pack_part_acks(td_receiver *r, td_packer *packer) {
    for (size_t i = 0; i < TD_COUNT(r->partials, partial); i++) {
        partial *p = partial_at(r, i);
        if (!p->ack_due) continue;
        uint8_t bitmap[TD_ACK_SPAN / 8];
        size_t size = td_assembly_bitmap(&p->assembly, bitmap);
        td_bytes later = td_span(bitmap, size);
        p->ack_due =
            !td_pack_sealed(packer, &r->pairing->out, TD_PART_ACK, TD_NUMBERS(p->stream, p->target, p->assembly.leading), later);
    }
}

static void ack_all_parts(td_receiver *r, const piece *m) {
    if (m->wants_ack) td_queue_control(r->pairing, TD_PART_ACK, TD_NUMBERS(m->stream, m->target, m->count));
}

static partial take_partial(td_receiver *r, const piece *m) {
    for (size_t i = TD_COUNT(r->partials, partial); i > 0; i--) {
        if (partial_at(r, i - 1)->stream == m->stream && partial_at(r, i - 1)->target == m->target)
            return remove_partial(r, i - 1);
    }
    return (partial){td_assembly_of(r->env->heap, m->count), m->stream, m->target, m->is_shard ? m->data.size : 0, 0, false};
}

static td_status add_piece(td_receiver *r, partial *p, const piece *m) {
    td_env *env = r->env;
    if (p->assembly.count != m->count || p->shard_size != (m->is_shard ? m->data.size : 0)) {
        return td_because(env, TD_MALFORMED, "the pieces of a snapshot differ in their count or size");
    }
    if (m->index >= p->assembly.leading + MAX_PARTS_AHEAD || td_assembly_has(&p->assembly, m->index)) {
        env->stats.dropped++;
        return TD_OK;
    }
    if (p->assembly.bytes.size + m->data.size > (size_t)env->limits.incoming + TD_MAX_HEAD + m->padding) {
        return td_because(env, TD_TOO_LARGE, "the pieces of a snapshot exceed limits.incoming");
    }
    while (!td_assembly_add(&p->assembly, m->index, m->data)) {
        if (!td_shed(r, NULL)) return td_no_memory(env);
    }
    return TD_OK;
}

static td_status receive_whole(td_receiver *r, partial *p, const piece *m) {
    td_buffer whole = td_buffer_on(r->env->heap);
    td_assembly_join(&p->assembly, &whole);
    td_assembly_free(&p->assembly);
    r->abandoned = 0;
    td_status status = whole.failed ? td_no_memory(r->env) : TD_OK;
    if (status == TD_OK) {
        td_bytes rest = td_span(whole.data, whole.size - m->padding);
        td_wire_message message;
        bool verified;
        bool is_snapshot = td_split(&r->env->crc, &rest, r->pairing->terms.version, &message) && message.kind == TD_SNAPSHOT;
        ack_all_parts(r, m);
        status = is_snapshot && message.riders.size + rest.size == 0
                     ? td_receive_snapshot(r, &message, &verified)
                     : td_because(r->env, TD_MALFORMED, "the pieces do not make one snapshot");
    }
    td_buffer_free(&whole);
    return status;
}

static td_status assemble(td_receiver *r, const piece *m) {
    td_env *env = r->env;
    partial p = take_partial(r, m);
    td_status status = td_reserve(&r->partials, sizeof p) ? add_piece(r, &p, m) : td_no_memory(env);
    if (status != TD_OK) {
        td_assembly_free(&p.assembly);
        return status;
    }
    if (td_assembly_is_complete(&p.assembly)) return receive_whole(r, &p, m);
    if (TD_COUNT(r->partials, partial) >= (size_t)env->limits.streams + env->limits.pending_records) td_abandon_oldest_partial(r);
    p.heard_at = env->now;
    p.ack_due = m->wants_ack;
    td_append(&r->partials, td_span(&p, sizeof p));
    if (r->abandoned <= MAX_ABANDONED || td_since(env, r->abandoned_at) <= env->limits.silence) return TD_OK;
    return td_because(env, TD_MISBEHAVING, "the server left more than 256 snapshots in a row incomplete");
}

td_status td_receive_part(td_receiver *r, td_reader *body) {
    piece m;
    td_zero(&m, sizeof m);
    m.stream = td_read_stream(body);
    m.target = td_read_counter(body);
    uint64_t packed = td_read_number(body, 2 * MAX_PARTS + 1);
    m.count = (uint32_t)(packed >> 1);
    m.wants_ack = packed & 1;
    m.index = (uint32_t)td_read_number(body, MAX_PARTS);
    m.data = td_unread(body);
    td_require(body, m.index < m.count && m.data.size > 0);
    if (body->failed) return TD_MALFORMED;
    enum td_use use = td_use_of(r, m.stream, m.target);
    if (use == TD_WANTED) return assemble(r, &m);
    td_turn_away(r, m.stream, use);
    ack_all_parts(r, &m);
    return TD_OK;
}

/* Measures loss from the gaps in the serial numbers, and reports whether the server should be told. */
static bool measure_loss(td_loss_meter *meter, uint16_t serial) {
    int ahead = meter->started ? (int16_t)(serial - meter->newest) : 1;
    meter->started = true;
    meter->arrived += meter->arrived < 2 * LOSS_SAMPLE;
    if (ahead <= 0) return false;
    meter->sent += ahead;
    meter->newest = serial;
    if (meter->sent < LOSS_SAMPLE) return false;
    int32_t sample = 65536 - meter->arrived * 65536 / meter->sent;
    meter->loss = TD_MAX(meter->loss + (sample - meter->loss) / 8, 0);
    meter->sent = 0;
    meter->arrived = 0;
    /* Reports get lost too, so they go on for a while after the loss has ended. */
    int32_t loss = (int32_t)td_measured_loss(meter);
    bool tells = loss > 0 || meter->reported > 0;
    meter->reported = TD_MAX(loss, meter->reported - 1);
    return tells;
}

td_status td_receive_shard(td_receiver *r, td_reader *body) {
    piece m;
    td_zero(&m, sizeof m);
    m.is_shard = true;
    m.stream = td_read_stream(body);
    m.target = td_read_counter(body);
    uint16_t serial = (uint16_t)td_read_fixed(body, 2);
    m.count = (uint32_t)td_read_fixed(body, 1);
    m.index = (uint32_t)td_read_fixed(body, 1);
    m.padding = (uint32_t)td_read_fixed(body, 1);
    m.data = td_unread(body);
    td_require(body, m.count <= MAX_DATA_SHARDS && m.index < 2 * m.count && m.padding < m.count && m.data.size > 0);
    if (body->failed) return TD_MALFORMED;
    r->answers.loss_due |= measure_loss(&r->loss, serial);
    return td_use_of(r, m.stream, m.target) == TD_WANTED ? assemble(r, &m) : TD_OK;
}
