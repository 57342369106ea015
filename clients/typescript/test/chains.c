/* The decoders that have vectors of their own, for chains.ts. */
#include "codec.h"

#define EXPORT(name) __attribute__((export_name(#name))) wasm_##name

enum { LIMIT = 1 << 20 };

static td_heap *heap;
static bool is_protobuf;
static td_memo *memo;
static td_sequence *learned;
static td_protobuf_sequence protobuf;
/* What the latest payload has given. A state is the bytes of a block without entries. */
static td_block block;

/* An instance plays one chain. */
void EXPORT(init)(void *memory, size_t size, bool uses_protobuf) {
    heap = td_heap_init(memory, size);
    is_protobuf = uses_protobuf;
    learned = td_sequence_new(heap);
    block = td_block_on(heap);
}

td_status EXPORT(decodeState)(const uint8_t *payload, size_t size) {
    td_buffer base = block.bytes;
    td_memo *base_memo = memo;
    td_delta delta = {.base = td_contents(&base), .memo = base_memo, .payload = td_span(payload, size), .limit = LIMIT};
    block.bytes = td_buffer_on(heap);
    memo = NULL;
    td_status status = (is_protobuf ? td_decode_protobuf : td_decode_learned)(&delta, &block.bytes, &memo);
    td_buffer_free(&base);
    td_memo_release(heap, base_memo);
    return status;
}

td_status EXPORT(decodeBlock)(const uint8_t *payload, size_t size) {
    return is_protobuf ? td_protobuf_sequence_decode(&protobuf, &block, td_span(payload, size), LIMIT)
                       : td_sequence_decode(learned, &block, td_span(payload, size), LIMIT);
}

const uint8_t *EXPORT(bytes)(void) { return block.bytes.data; }
size_t EXPORT(size)(void) { return block.bytes.size; }
size_t EXPORT(entries)(void) { return TD_COUNT(block.entries, td_entry); }
uint32_t EXPORT(entryStream)(size_t index) { return TD_ITEMS(block.entries, td_entry)[index].stream; }
double EXPORT(entryTick)(size_t index) { return TD_ITEMS(block.entries, td_entry)[index].tick; }
uint32_t EXPORT(entrySize)(size_t index) { return TD_ITEMS(block.entries, td_entry)[index].size; }
