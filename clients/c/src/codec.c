#include "codec.h"

td_status td_decode_raw(const td_delta *delta, td_buffer *out, td_memo **memo) {
    (void)memo;
    if (delta->payload.size > delta->limit) return TD_TOO_LARGE;
    td_append(out, delta->payload);
    return out->failed ? TD_MEMORY : TD_OK;
}

td_block td_block_on(td_heap *heap) {
    td_block block = {td_buffer_on(heap), td_buffer_on(heap)};
    return block;
}

void td_block_clear(td_block *block) {
    td_clear(&block->entries);
    td_clear(&block->bytes);
}

void td_block_free(td_block *block) {
    td_buffer_free(&block->entries);
    td_buffer_free(&block->bytes);
}

bool td_block_note(td_block *block, uint16_t stream, uint32_t tick, size_t size) {
    td_entry *entry = (td_entry *)td_push(&block->entries, sizeof *entry);
    if (entry) *entry = (td_entry){(uint32_t)size, tick, stream};
    return !block->entries.failed && !block->bytes.failed;
}

bool td_block_add(td_block *block, uint16_t stream, uint32_t tick, td_bytes message) {
    td_append(&block->bytes, message);
    return td_block_note(block, stream, tick, message.size);
}
