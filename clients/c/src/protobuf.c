/* The routes of protobuf, for states and for streams. */
#include "protobuf.h"

enum { DEFAULT, RECORDS, BOTH, FORGET, STORED };
enum { FIRST_MARKER = 0xa4, MOST_LOOSE_VALUES = 1 << 17 };

typedef struct protobuf_memo {
    td_memo memo;
    unsigned route;
    pb_table *table;
    td_buffer loose;
    td_memo *inner; /* That of learned: for the state or, under both routes, for the loose bytes. */
} protobuf_memo;

static unsigned take_route(td_bytes *payload, unsigned current) {
    if (payload->size == 0 || payload->data[0] < FIRST_MARKER || payload->data[0] > FIRST_MARKER + STORED) return current;
    unsigned route = payload->data[0] - (unsigned)FIRST_MARKER;
    *payload = td_after(*payload, 1);
    return route;
}

static td_status decode_records(pb_table *table, td_bytes payload, const td_block *loose, td_buffer *out, td_buffer *entries,
                                size_t limit) {
    pb_decoder d;
    if (!table) return TD_MEMORY;
    td_zero(&d, sizeof d);
    td_range_start(&d.range, payload);
    d.table = table;
    d.out = out;
    d.entries = entries;
    d.limit = limit;
    d.loose = loose;
    td_pb_decode_records(&d);
    return d.status;
}

static void release(td_heap *heap, td_memo *memo) {
    protobuf_memo *own = (protobuf_memo *)memo;
    td_pb_table_free(own->table);
    td_buffer_free(&own->loose);
    td_memo_release(heap, own->inner);
    td_free(heap, own);
}

/* Rebuilds the loose values from the front of the payload, and takes that off. */
static td_status decode_loose(const protobuf_memo *old, protobuf_memo *memo, td_delta *delta, td_block *values) {
    td_reader payload = td_reader_on(delta->payload);
    td_delta inner = {NULL, td_span(NULL, 0), NULL, td_read_blob(&payload), 2 * delta->limit};
    if (payload.failed) return TD_MALFORMED;
    delta->payload = td_unread(&payload);
    if (old && old->route == BOTH) {
        inner.base = td_contents(&old->loose);
        inner.memo = old->inner;
    }
    td_status status = td_decode_learned(&inner, &memo->loose, &memo->inner);
    if (status != TD_OK) return status;
    for (td_reader loose = td_reader_on(td_contents(&memo->loose)); loose.left > 0;) {
        td_bytes value = td_read_blob(&loose);
        if (loose.failed || TD_COUNT(values->entries, td_entry) == MOST_LOOSE_VALUES) return TD_MALFORMED;
        if (!td_block_add(values, 0, 0, value)) return TD_MEMORY;
    }
    return TD_OK;
}

static td_status decode_state(td_delta delta, const protobuf_memo *old, protobuf_memo *memo, td_buffer *out) {
    unsigned route = take_route(&delta.payload, old ? old->route : DEFAULT);
    if (route == STORED) return TD_MALFORMED;
    if (route == DEFAULT || route == FORGET) {
        delta.memo = old && old->route == DEFAULT ? old->inner : NULL;
        return td_decode_learned(&delta, out, &memo->inner);
    }
    td_block values = td_block_on(out->heap);
    td_status status = route == BOTH ? decode_loose(old, memo, &delta, &values) : TD_OK;
    memo->route = route;
    if (status == TD_OK) {
        memo->table = td_pb_table_copy(out->heap, old ? old->table : NULL);
        td_reserve(out, delta.base.size + delta.base.size / 32 + 16);
        status = decode_records(memo->table, delta.payload, &values, out, NULL, delta.limit);
    }
    td_block_free(&values);
    return status;
}

td_status td_decode_protobuf(const td_delta *delta, td_buffer *out, td_memo **result) {
    protobuf_memo *memo = (protobuf_memo *)td_alloc(out->heap, sizeof *memo);
    if (!memo) return TD_MEMORY;
    *memo = (protobuf_memo){{release}, DEFAULT, NULL, td_buffer_on(out->heap), NULL};
    td_status status = decode_state(*delta, (const protobuf_memo *)delta->memo, memo, out);
    if (status != TD_OK) release(out->heap, &memo->memo);
    if (status == TD_OK) *result = &memo->memo;
    return status;
}

static td_status decode_inner(td_protobuf_sequence *s, td_block *block, td_bytes payload, size_t limit) {
    if (!s->inner) s->inner = td_sequence_new(block->bytes.heap);
    return s->inner ? td_sequence_decode(s->inner, block, payload, limit) : TD_MEMORY;
}

static td_status decode_block(td_protobuf_sequence *s, unsigned route, td_block *block, td_bytes payload, size_t limit) {
    td_heap *heap = block->bytes.heap;
    if (route == DEFAULT || route == FORGET) return decode_inner(s, block, payload, limit);
    if (route == STORED && payload.size > limit) return TD_TOO_LARGE;
    if (route == STORED) return td_block_add(block, s->stream, 0, payload) ? TD_OK : TD_MEMORY;

    td_reader reader = td_reader_on(payload);
    td_bytes inner = route == BOTH ? td_read_blob(&reader) : payload;
    if (reader.failed) return TD_MALFORMED;
    td_block values = td_block_on(heap);
    td_status status = route == BOTH ? decode_inner(s, &values, inner, limit) : TD_OK;
    if (!s->table) s->table = td_pb_table_copy(heap, NULL);
    if (status == TD_OK) status = decode_records(s->table, td_unread(&reader), &values, &block->bytes, &block->entries, limit);
    td_block_free(&values);
    return status;
}

td_status td_protobuf_sequence_decode(td_protobuf_sequence *s, td_block *block, td_bytes payload, size_t limit) {
    td_block_clear(block);
    unsigned route = take_route(&payload, s->route);
    td_status status = decode_block(s, route, block, payload, limit);
    if (status != TD_OK) return status;
    s->stream = TD_ITEMS(block->entries, td_entry)[TD_COUNT(block->entries, td_entry) - 1].stream;
    if (route != STORED) s->route = (uint8_t)(route == FORGET ? DEFAULT : route);
    if (route != FORGET) return TD_OK;
    td_pb_table_free(s->table);
    s->table = NULL;
    return TD_OK;
}

void td_protobuf_sequence_free(td_heap *heap, td_protobuf_sequence *s) {
    td_pb_table_free(s->table);
    td_free(heap, s->inner);
    td_zero(s, sizeof *s);
}
