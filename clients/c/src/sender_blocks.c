/* Codes and packs the messages of the outbox: as blocks in version 2, and as raw snapshots in version 1. */
#include "sender.h"

enum { MAX_IN_FLIGHT = 1 << 14 };
enum { MIN_PIECE = 64, BLOCK_OVERHEAD = 17, PART_OVERHEAD = 27 };
enum { ENTRY_HAS_STREAM = 2, ENTRY_HAS_TICK = 4, ENTRY_HAS_SIZE = 8, PROTOBUF_MARKER = 0xa4, PROTOBUF_MARKERS = 5 };

/* Reports whether the server has room for the message that follows the next ones, which have this cost. */
static bool may_release(const td_sender *s, size_t ahead, size_t ahead_cost) {
    const td_outbox *o = &s->outbox;
    uint64_t number = o->sent + ahead;
    if (number - o->taken == TD_MIN(td_queue_length(&o->queue), MAX_IN_FLIGHT)) return false;
    if (number < o->ever_sent && number > o->arrived && o->credit <= ahead_cost) return false;
    return td_fits_queue(o->flying_cost + ahead_cost, td_outbox_at(o, number)->cost - TD_MESSAGE_COST,
                         s->pairing->terms.peer_queue);
}

static void note_coded(td_sender *s, size_t count) {
    td_outbox *o = &s->outbox;
    o->current.count = count;
    if (o->arrived == o->ever_sent) td_outbox_note_progress(s);
    for (uint64_t number = o->sent; number < TD_MIN(o->sent + count, o->ever_sent); number++) {
        o->credit -= TD_MIN(o->credit, td_outbox_at(o, number)->cost);
    }
}

static void note_left(td_sender *s) {
    td_outbox *o = &s->outbox;
    for (size_t i = 0; i < o->current.count; i++) td_outbox_at(o, o->sent + i)->at = s->env->now;
    td_outbox_move_to(o, o->sent + o->current.count);
    td_outbox_drop_current(o);
    if (o->flying_cost <= TD_MIN(s->env->limits.queue_bytes, s->pairing->terms.peer_queue) / 2 || o->hurried_at > o->taken)
        return;
    o->hurried_at = o->sent;
    o->hurry_due = s->pairing->terms.version > 1;
}

static const td_format *format_of(const td_sender *s, const td_queued *message) {
    const td_format *format = td_formats_of(&s->pairing->terms, message->stream).out;
    return format->streams && s->env->now >= s->outbox.raw_until ? format : &s->pairing->terms.raw;
}

/* Fills a block with the messages of one format that are ready. */
static td_status gather(td_sender *s, td_block *block, const td_format *format) {
    td_outbox *o = &s->outbox;
    size_t limit = TD_MIN(s->pairing->terms.peer_snapshot, TD_MAX_BLOCK_BYTES);
    size_t cost = 0;
    for (size_t count = 0; count < TD_MAX_ENTRIES && may_release(s, count, cost); count++) {
        const td_queued *message = td_outbox_at(o, o->sent + count);
        /* Only a named block can have another behind it in its packet. */
        o->current.named |= format_of(s, message) != format;
        if (format_of(s, message) != format || (count > 0 && block->bytes.size + message->bytes->buffer.size > limit)) break;
        td_shared *bytes = NULL;
        td_status status = td_prepare_outgoing(s, message, &bytes);
        if (status == TD_OK && !td_block_add(block, message->stream, message->tick, td_shared_bytes(bytes)))
            status = td_no_memory(s->env);
        td_release(bytes);
        if (status != TD_OK) return status;
        cost += message->cost;
    }
    return TD_OK;
}

static void write_entries(const td_block *block, td_buffer *payload) {
    td_reader bytes = td_reader_on(td_contents(&block->bytes));
    const td_entry *entries = TD_ITEMS(block->entries, td_entry);
    size_t count = TD_COUNT(block->entries, td_entry);
    for (size_t i = 0; i < count; i++) {
        bool has_stream = i == 0 || entries[i].stream != entries[i - 1].stream;
        bool has_size = i + 1 < count;
        td_append_fixed(payload, 1,
                        (has_stream ? ENTRY_HAS_STREAM : 0u) | (entries[i].tick ? ENTRY_HAS_TICK : 0u) |
                            (has_size ? ENTRY_HAS_SIZE : 0u));
        if (has_stream) td_append_varint(payload, entries[i].stream);
        if (entries[i].tick) td_append_varint(payload, entries[i].tick);
        if (has_size) td_append_varint(payload, entries[i].size);
        td_append(payload, td_take(&bytes, entries[i].size));
    }
}

/* Reports whether the model has coded the block into a payload that the server takes. */
static bool encode(td_sender *s, const td_format *format, const td_block *block, td_buffer *payload) {
    td_sequence_encoder **encoder = &s->outbox.encoders[format->codec == TD_CODEC_PROTOBUF];
    if (!*encoder) *encoder = td_sequence_encoder_new(s->env->heap);
    if (!*encoder || td_sequence_encode(*encoder, block, payload) != TD_OK) return false;
    if (format->codec == TD_CODEC_PROTOBUF && payload->size > 0 &&
        (uint8_t)(payload->data[0] - PROTOBUF_MARKER) < PROTOBUF_MARKERS) {
        uint8_t *marker = (uint8_t *)td_insert(payload, 0, 1);
        if (marker) *marker = PROTOBUF_MARKER;
    }
    return !payload->failed && payload->size <= block->bytes.size / 8 * 9 + TD_MAX_BLOCK_BYTES;
}

/* Codes the next block. If the model fails, it leaves a restart due instead. */
static td_status start_block(td_sender *s) {
    td_outbox *o = &s->outbox;
    const td_format *format = format_of(s, td_outbox_at(o, o->sent));
    td_block block = td_block_on(s->env->heap);
    td_status status = gather(s, &block, format);
    if (status == TD_OK && !format->streams) write_entries(&block, &o->current.payload);
    if (status == TD_OK && format->streams && !encode(s, format, &block, &o->current.payload)) {
        o->raw_until = s->env->now + TD_RAW_TIME;
        td_outbox_restart_models(s);
    } else if (status == TD_OK && o->current.payload.failed) {
        status = td_no_memory(s->env);
    } else if (status == TD_OK) {
        o->current.named |= !td_same_format(format, o->format);
        o->current.sum = td_block_sum(&s->pairing->out, &block, o->sent, format->id, td_contents(&o->current.payload));
        o->format = format;
        note_coded(s, TD_COUNT(block.entries, td_entry));
    }
    td_block_free(&block);
    return status;
}

/* Adds the block or, if no packet would hold it, a piece of it. */
static void pack_block(td_sender *s, td_packer *packer) {
    td_outbox *o = &s->outbox;
    td_bytes rest = td_after(td_contents(&o->current.payload), o->current.packed);
    size_t size = rest.size + (o->current.named ? BLOCK_OVERHEAD : 5);
    if (size > td_room(packer)) {
        if (size <= packer->limit || td_room(packer) < BLOCK_OVERHEAD + MIN_PIECE) return;
        rest.size = TD_MIN(td_room(packer) - BLOCK_OVERHEAD, rest.size);
        td_pack_sealed(packer, &s->pairing->out, TD_PIECE, TD_NUMBERS(o->next_block), rest);
        o->current.packed += rest.size;
        o->next_block++;
        return;
    }
    uint32_t checksum = td_sum_number(&s->env->crc, o->current.sum, o->next_block);
    uint64_t number = td_low_bits(o->next_block, TD_BLOCK_BITS);
    if (o->current.named) {
        /* It is laid out as a control message is, with the block's checksum in place of that one's. */
        uint64_t raw = o->format->codec == TD_CODEC_RAW;
        td_pack_sealed(packer, &s->pairing->out, TD_NAMED_BLOCK,
                       TD_NUMBERS(number | raw << TD_BLOCK_BITS, td_outbox_at(o, o->sent)->stream), rest);
        td_store(packer->data + packer->size - 4, 4, checksum);
    } else {
        uint8_t head[5] = {(uint8_t)(TD_BLOCK | number)};
        td_store(head + 1, 4, checksum);
        td_pack(packer, td_span(head, sizeof head), 1, rest);
        packer->finished = true;
    }
    o->next_block++;
    note_left(s);
}

static td_status start_snapshot(td_sender *s, size_t packet_size) {
    td_outbox *o = &s->outbox;
    const td_queued *message = td_outbox_at(o, o->sent);
    td_outbound *stream = td_find_outbound(s, message->stream);
    td_shared *state = NULL;
    td_status status = td_prepare_outgoing(s, message, &state);
    if (status != TD_OK) return status;
    td_snapshot snapshot = td_raw_snapshot(s, stream, 0, td_shared_bytes(state));
    snapshot.order = o->sent;
    bool fits = snapshot.payload.size + TD_MAX_HEAD <= packet_size;
    uint8_t head[TD_MAX_HEAD];
    size_t head_size = td_write_raw_head(head, &s->pairing->out, 1, &snapshot, fits);
    td_append(&o->current.payload, td_span(head, head_size));
    td_append(&o->current.payload, snapshot.payload);
    td_release(state);
    if (o->current.payload.failed) return td_no_memory(s->env);
    size_t share = packet_size - PART_OVERHEAD;
    o->current.parts = fits ? 0 : (o->current.payload.size + share - 1) / share;
    o->current.target = stream->next;
    stream->next++;
    note_coded(s, 1);
    return TD_OK;
}

static void pack_snapshot(td_sender *s, td_packer *packer) {
    td_outbox *o = &s->outbox;
    td_bytes whole = td_contents(&o->current.payload);
    if (o->current.parts == 0 && !td_pack(packer, whole, 0, td_span(NULL, 0))) return;
    for (size_t share = packer->limit - PART_OVERHEAD; o->current.packed < o->current.parts; o->current.packed++) {
        td_bytes data = td_after(whole, o->current.packed * share);
        data.size = TD_MIN(data.size, share);
        const uint64_t numbers[4] = {td_outbox_at(o, o->sent)->stream, o->current.target, o->current.parts << 1,
                                     o->current.packed};
        if (!td_pack_sealed(packer, &s->pairing->out, TD_PART, numbers, 4, data)) return;
    }
    note_left(s);
}

td_status td_pack_outbox(td_sender *s, td_packer *packer) {
    td_outbox *o = &s->outbox;
    const td_seal *seal = &s->pairing->out;
    bool has_blocks = s->pairing->terms.version > 1;
    if (o->probe_due && TD_PACK_CONTROL(packer, seal, TD_RECEIPT_PROBE, td_stamp(s->env))) {
        o->probe_due = false;
        o->probed_at = s->env->now;
    }
    if (!s->pairing->live || o->paused || o->rewind_due) return TD_OK;
    while (o->current.count > 0 || may_release(s, 0, 0)) {
        if (has_blocks && o->restart_due) {
            if (!TD_PACK_CONTROL(packer, seal, TD_RESTART, o->next_block, o->sent)) break;
            o->next_block++;
            o->first_block = o->next_block;
            o->restart_due = false;
        }
        td_status status = o->current.count > 0 ? TD_OK : has_blocks ? start_block(s) : start_snapshot(s, packer->limit);
        if (status != TD_OK) return status;
        if (o->current.count == 0) continue;
        td_pack_ping_if_due(s->pairing, packer);
        if (has_blocks) pack_block(s, packer);
        if (!has_blocks) pack_snapshot(s, packer);
        if (o->current.count > 0) break;
    }
    return TD_OK;
}
