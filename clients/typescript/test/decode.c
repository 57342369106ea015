/* The decoders alone, for BenchmarkDecode. Each payload is coded against the state LAG before it. */
#include "codec.h"
#include "schema.h"

#define EXPORT(name) __attribute__((export_name(#name))) wasm_##name

enum { LAG = 3 };

/* In the order of the names in decode.ts. */
static td_decoder *const decoders[] = {td_decode_learned, td_decode_protobuf, td_decode_fields, td_decode_fields2, td_decode_mask};

static td_heap *heap;
static td_schema *schema;
static td_buffer states[LAG], spare;
static td_memo *memos[LAG];

td_status EXPORT(init)(void *memory, size_t size, const uint8_t *canonical, size_t canonical_size) {
    heap = td_heap_init(memory, size);
    spare = td_buffer_on(heap);
    for (int i = 0; i < LAG; i++) states[i] = td_buffer_on(heap);
    return canonical_size ? td_schema_parse(heap, td_span(canonical, canonical_size), &schema) : TD_OK;
}

/* Returns the size of the state, or -1. */
int EXPORT(decode)(int codec, unsigned index, const uint8_t *payload, size_t size) {
    unsigned slot = index % LAG;
    td_delta delta = {.schema = schema, .base = td_span(NULL, 0), .payload = td_span(payload, size), .limit = 1 << 20};
    td_memo *memo = NULL;
    if (index >= LAG) {
        delta.base = td_contents(&states[slot]);
        delta.memo = memos[slot];
    }
    td_clear(&spare);
    if (decoders[codec](&delta, &spare, &memo) != TD_OK) return -1;
    td_buffer state = spare;
    spare = states[slot];
    states[slot] = state;
    td_memo_release(heap, memos[slot]);
    memos[slot] = memo;
    return (int)state.size;
}

const uint8_t *EXPORT(state)(unsigned index) { return states[index % LAG].data; }
