/* Drives the model from a payload. A new model is primed by decoding blocks, so it is made here too. */
#include "primer.h"
#include "sequence.h"

static unsigned copy_to_event(td_sequence *s) {
    while (s->status == TD_OK) {
        td_gap gap = td_sequence_gap(s);
        if (gap.wall) {
            bool goes_on;
            unsigned next = td_sequence_wall(s, gap, 0, &goes_on);
            if (goes_on) continue;
            if (next != TD_COLD_CHANGE) return next;
        } else if (td_sequence_change(s, gap.size, gap.warm, 0) != TD_ESCAPE) {
            continue;
        }
        return td_sequence_kind(s, td_sequence_place(s, gap, 0), 0);
    }
    return TD_END_BLOCK;
}

static void decode_events(td_sequence *s, bool opening) {
    uint32_t last_jump = s->pos - 1;
    do {
        unsigned kind = opening           ? td_sequence_kind(s, TD_AT_OPENING, 0)
                        : s->inserted > 0 ? td_sequence_kind(s, TD_AT_INSERTION, 0)
                                          : copy_to_event(s);
        opening = false;
        if (kind >= TD_STAY && s->pos == last_jump) td_sequence_fail(s, TD_MALFORMED);
        if (kind >= TD_STAY) last_jump = s->pos;
        if (s->status == TD_OK) td_sequence_event(s, kind, td_span(NULL, 0), 0);
    } while (s->status == TD_OK && s->kind > TD_END_MESSAGE);
}

static void decode_coded(td_sequence *s, td_block *block, td_bytes payload) {
    td_prob below_stored = TD_PROB(32, 0);
    td_range_start(&s->range, payload);
    td_bit(&s->range, &below_stored);
    do {
        unsigned symbol = 0;
        uint32_t source = 0;
        td_entry entry = {0, 0, 0};
        size_t start = block->bytes.size;
        if (TD_COUNT(block->entries, td_entry) == TD_MAX_ENTRIES) td_sequence_fail(s, TD_MALFORMED);
        td_sequence_open(s, &symbol, &source, &entry);
        if (s->status != TD_OK) return;
        decode_events(s, symbol == TD_LIKE_NONE);
        td_sequence_close(s, s->kind == TD_END_BLOCK);
        if (!td_block_note(block, entry.stream, entry.tick, block->bytes.size - start)) td_sequence_fail(s, TD_MEMORY);
    } while (s->status == TD_OK && s->kind != TD_END_BLOCK);
}

static void decode_stored(td_sequence *s, td_block *block, td_bytes payload) {
    td_reader reader = td_reader_on(td_after(payload, 1));
    bool lone = payload.data[0] == 255;
    size_t count = lone ? 1 : (size_t)td_read_number(&reader, TD_MAX_ENTRIES);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t stream = lone ? td_earlier_message(s, s->count - 1)->stream : (uint16_t)td_read_number(&reader, UINT16_MAX);
        uint32_t tick = lone ? 0 : (uint32_t)td_read_number(&reader, UINT32_MAX);
        size_t size = lone ? reader.left : (size_t)td_read_number(&reader, INT32_MAX);
        total += size;
        if (!td_block_note(block, stream, tick, size)) td_sequence_fail(s, TD_MEMORY);
    }
    if (reader.failed || count == 0 || total != reader.left) td_sequence_fail(s, TD_MALFORMED);
    for (size_t i = 0; i < count && s->status == TD_OK; i++) {
        const td_entry *entry = &TD_ITEMS(block->entries, td_entry)[i];
        td_sequence_store(s, entry, td_take(&reader, entry->size));
        td_sequence_close(s, i + 1 == count);
    }
    td_zero(s->echoes, sizeof s->echoes);
}

td_status td_sequence_decode(td_sequence *s, td_block *block, td_bytes payload, size_t limit) {
    td_block_clear(block);
    if (s->status != TD_OK) return s->status;
    s->out = &block->bytes;
    s->limit = limit;
    if (payload.size > 0 && payload.data[0] >= 254) {
        decode_stored(s, block, payload);
    } else {
        decode_coded(s, block, payload);
    }
    s->out = NULL;
    return s->status;
}

static void forget_history(td_sequence *s) {
    td_zero((uint8_t *)s + offsetof(td_sequence, seen), sizeof *s - offsetof(td_sequence, seen));
    s->mark[0] = TD_SEPARATOR;
    s->pos = 1;
    s->reach = 1;
    s->distance = 1;
    s->count = 1;
    s->tick_step = 1;
}

bool td_sequence_init(td_sequence *s, td_heap *heap) {
    td_zero(s, offsetof(td_sequence, seen));
    forget_history(s);
    td_block block = td_block_on(heap);
    td_reader primer = td_reader_on(td_span(td_primer, sizeof td_primer));
    while (primer.left > 0) td_sequence_decode(s, &block, td_read_blob(&primer), SIZE_MAX);
    td_block_free(&block);
    bool primed = s->status == TD_OK;
    forget_history(s);
    return primed;
}

td_sequence *td_sequence_new(td_heap *heap) {
    td_sequence *s = (td_sequence *)td_alloc(heap, sizeof *s);
    if (!s || td_sequence_init(s, heap)) return s;
    td_free(heap, s);
    return NULL;
}
