/* Blocks of Every messages. After any fault the models are of no use, and the reader waits for the sender to restart them. */
#include "receiver_internal.h"

enum { CODED = 1, HAS_STREAM = 2, HAS_TICK = 4, HAS_SIZE = 8 };
/* In a second. Each costs the server a few bytes, and the client new models. */
enum { MAX_RESTARTS = 16 };

/* The model of one format: a streaming form, or the baselines of a list of entries. */
typedef struct model {
    const td_format *format;
    td_sequence *learned;
    td_protobuf_sequence protobuf;
    td_buffer baselines; /* The least recent comes first. */
    size_t baseline_bytes;
    uint16_t stream;
} model;

void td_blocks_free(td_block_reader *b) {
    for (size_t i = 0; i < TD_COUNT(b->models, model); i++) {
        model *m = TD_ITEMS(b->models, model) + i;
        td_free(b->models.heap, m->learned);
        td_protobuf_sequence_free(b->models.heap, &m->protobuf);
        td_baselines_free(&m->baselines);
    }
    td_buffer_free(&b->models);
    td_buffer_free(&b->front);
}

static model *model_of(td_block_reader *b) {
    for (size_t i = 0; i < TD_COUNT(b->models, model); i++) {
        if (td_same_format(TD_ITEMS(b->models, model)[i].format, b->format)) return TD_ITEMS(b->models, model) + i;
    }
    model *m = (model *)td_push_zeros(&b->models, sizeof *m);
    if (!m) return NULL;
    m->format = b->format;
    m->baselines = td_buffer_on(b->models.heap);
    return m;
}

static void forget_baseline(model *m, size_t index) {
    m->baseline_bytes -= TD_ITEMS(m->baselines, td_baseline)[index].state->buffer.size;
    td_forget_baselines(&m->baselines, index, 1);
}

/* Decodes one message against its stream's baseline, which it then becomes. */
static td_status decode_entry(model *m, const td_terms *terms, td_block *block, td_delta delta, bool coded, uint32_t tick) {
    td_heap *heap = block->bytes.heap;
    if (!td_reserve(&m->baselines, sizeof(td_baseline))) return TD_MEMORY;
    const td_baseline *baselines = TD_ITEMS(m->baselines, td_baseline);
    size_t count = TD_COUNT(m->baselines, td_baseline);
    size_t old = 0;
    while (old < count && baselines[old].target != m->stream) old++;
    if (old < count) {
        delta.base = td_shared_bytes(baselines[old].state);
        delta.memo = baselines[old].memo;
    }
    td_baseline made = {m->stream, 0, 0, NULL, NULL};
    td_buffer state = td_buffer_on(heap);
    td_status status = (coded ? td_decoder_of(m->format) : td_decode_raw)(&delta, &state, &made.memo);
    if (status == TD_OK && !td_block_add(block, m->stream, tick, td_contents(&state))) status = TD_MEMORY;
    if (status == TD_OK && m->format->codec != TD_CODEC_RAW) {
        made.state = td_share(&state);
        if (!made.state) status = TD_MEMORY;
    }
    td_buffer_free(&state);
    if (!made.state) {
        td_memo_release(heap, made.memo);
        return status;
    }
    if (old < count) forget_baseline(m, old);
    td_append(&m->baselines, td_span(&made, sizeof made));
    m->baseline_bytes += made.state->buffer.size;
    while (TD_COUNT(m->baselines, td_baseline) > terms->streams || m->baseline_bytes > terms->memory / 8) forget_baseline(m, 0);
    return TD_OK;
}

static td_status decode_entries(model *m, const td_terms *terms, td_block *block, td_bytes payload, size_t limit) {
    td_reader reader = td_reader_on(payload);
    td_status status = TD_OK;
    for (uint64_t flags = HAS_SIZE; flags & HAS_SIZE && status == TD_OK;) {
        flags = td_read_fixed(&reader, 1);
        if (flags & HAS_STREAM) m->stream = td_read_stream(&reader);
        uint32_t tick = flags & HAS_TICK ? (uint32_t)td_read_number(&reader, UINT32_MAX) : 0;
        td_bytes data = flags & HAS_SIZE ? td_read_sized(&reader) : td_take(&reader, reader.left);
        if (reader.failed || flags >= 2 * HAS_SIZE || TD_COUNT(block->entries, td_entry) == TD_MAX_ENTRIES) return TD_MALFORMED;
        td_delta delta = {m->format->schema, td_span(NULL, 0), NULL, data, limit - block->bytes.size};
        status = decode_entry(m, terms, block, delta, flags & CODED, tick);
    }
    return status;
}

static td_status decode(td_receiver *r, td_block *block, td_bytes payload) {
    size_t limit = r->env->limits.incoming;
    model *m = model_of(&r->blocks);
    if (!m) return TD_MEMORY;
    if (!m->format->streams) return decode_entries(m, &r->pairing->terms, block, payload, limit);
    if (m->format->codec == TD_CODEC_PROTOBUF) return td_protobuf_sequence_decode(&m->protobuf, block, payload, limit);
    if (!m->learned) m->learned = td_sequence_new(r->env->heap);
    return m->learned ? td_sequence_decode(m->learned, block, payload, limit) : TD_MEMORY;
}

static td_status rebuild(td_receiver *r, const td_block_head *head, td_block *block) {
    td_block_reader *b = &r->blocks;
    const td_seal *seal = &r->pairing->in;
    if (head->named) b->format = head->raw ? &r->pairing->terms.raw : td_formats_of(&r->pairing->terms, head->stream).in;
    if (b->front.size > 0) td_append(&b->front, head->payload);
    td_bytes payload = b->front.size > 0 ? td_contents(&b->front) : head->payload;
    td_status status = b->front.failed ? TD_MEMORY : decode(r, block, payload);
    if (status != TD_OK) return td_explain_decoding(r->env, status);
    uint32_t sum = td_sum_number(seal->crc, td_block_sum(seal, block, b->order, b->format->id, payload), b->next);
    td_buffer_free(&b->front);
    return sum == head->checksum ? TD_OK
                                 : td_because(r->env, TD_CHECKSUM, "a block is damaged, or belongs to another connection");
}

static void break_off(td_receiver *r) {
    r->answers.receipt_urgent |= !r->blocks.broken || td_since(r->env, r->answers.receipt_at) >= TD_RESYNC_GAP;
    td_blocks_free(&r->blocks);
    r->blocks.broken = true;
}

static bool is_next(td_receiver *r, uint64_t number) {
    if (number == r->blocks.next && !r->blocks.broken) return true;
    r->env->stats.dropped++;
    if (number >= r->blocks.next) break_off(r);
    return false;
}

static td_status hand_over_block(td_receiver *r, const td_block *block) {
    td_reader bytes = td_reader_on(td_contents(&block->bytes));
    td_status status = TD_OK;
    for (size_t i = 0; i < TD_COUNT(block->entries, td_entry) && status == TD_OK; i++) {
        td_entry entry = TD_ITEMS(block->entries, td_entry)[i];
        td_bytes message = td_take(&bytes, entry.size);
        r->blocks.order++;
        bool is_new = r->blocks.order > r->inbox->arrived;
        r->env->stats.dropped += !is_new;
        if (is_new) status = td_hand_over(r, (td_queued){NULL, 0, entry.tick, 0, entry.stream, TD_EVERY, false}, message);
    }
    return status;
}

td_status td_receive_block(td_receiver *r, const td_wire_message *message, bool *verified) {
    td_block_head head;
    if (!td_parse_block(message, &head)) return td_because(r->env, TD_MALFORMED, "the head of a block cannot be read");
    if (!is_next(r, td_expand(head.number, TD_BLOCK_BITS, r->blocks.next))) return TD_OK;
    td_block block = td_block_on(r->env->heap);
    td_status status = rebuild(r, &head, &block);
    *verified = status == TD_OK;
    if (*verified) {
        td_pairing_heard(r->pairing);
        td_owe_receipt(r);
        r->blocks.next++;
        status = hand_over_block(r, &block);
    }
    td_block_free(&block);
    if (status != TD_OK) break_off(r);
    /* A model cannot try again, so this makes room for the sender's repeat. */
    if (status == TD_MEMORY) td_shed(r, NULL);
    return status == TD_QUEUE_FULL ? TD_OK : status;
}

/* Reports whether there was memory for it. */
static bool add_to_front(td_receiver *r, td_bytes piece) {
    td_buffer *front = &r->blocks.front;
    while (!td_reserve(front, piece.size)) {
        if (!td_shed(r, NULL)) return false;
        front->failed = false;
    }
    td_append(front, piece);
    return true;
}

td_status td_receive_piece(td_receiver *r, td_reader *body) {
    td_block_reader *b = &r->blocks;
    uint64_t number = td_read_counter(body);
    td_require(body, body->left > 0);
    if (body->failed) return TD_MALFORMED;
    if (!is_next(r, number)) return TD_OK;
    td_owe_receipt(r);
    /* This leaves a codec room to make a block larger. */
    bool fits = b->front.size + body->left <= TD_MAX(r->env->limits.incoming, TD_MAX_BLOCK_BYTES) / 8 * 9 + TD_MAX_BLOCK_BYTES;
    if (fits && add_to_front(r, td_unread(body))) {
        b->next++;
        return TD_OK;
    }
    break_off(r);
    return td_explain_decoding(r->env, fits ? TD_MEMORY : TD_TOO_LARGE);
}

td_status td_receive_restart(td_receiver *r, td_reader *body) {
    td_block_reader *b = &r->blocks;
    uint64_t number = td_read_counter(body);
    uint64_t first = td_read_counter(body);
    if (body->failed) return TD_MALFORMED;
    if (number < b->next) {
        r->env->stats.dropped++;
        return TD_OK;
    }
    td_blocks_free(b);
    b->format = r->pairing->terms.usual.in;
    b->next = number + 1;
    b->order = first;
    b->broken = false;
    if (td_since(r->env, b->restarts_since) > TD_SECOND) {
        b->restarts_since = r->env->now;
        b->restarts = 0;
    }
    b->restarts++;
    /* If blocks before it were lost, the sender has to go further back. If it is only too quick, it tries again. */
    if (first > r->inbox->arrived || b->restarts > MAX_RESTARTS) break_off(r);
    if (!b->broken) r->answers.restarted_at = r->env->now;
    return TD_OK;
}
