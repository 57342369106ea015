/* What the protocol needs of the codecs. docs/codecs has their formats. */
#ifndef TD_CODEC_H
#define TD_CODEC_H

#include "buffer.h"

/* What a codec has learned up to one state. Each codec's memo begins with this, and does not change once it is made. */
typedef struct td_memo {
    void (*release)(td_heap *heap, struct td_memo *memo);
} td_memo;

static inline void td_memo_release(td_heap *heap, td_memo *memo) {
    if (memo) memo->release(heap, memo);
}

typedef struct td_delta {
    const struct td_schema *schema; /* For fields and mask. */
    td_bytes base;
    const td_memo *memo; /* The baseline's, or NULL for the initial one. */
    td_bytes payload;
    size_t limit;
} td_delta;

/*
 * Rebuilds a state in out, which is empty, and sets *memo if the codec has memos. It returns TD_MALFORMED, TD_TOO_LARGE
 * or TD_MEMORY, and then leaves *memo alone.
 */
typedef td_status td_decoder(const td_delta *delta, td_buffer *out, td_memo **memo);

td_decoder td_decode_raw, td_decode_learned, td_decode_protobuf, td_decode_fields, td_decode_fields2, td_decode_mask,
    td_decode_vcdiff;

enum { TD_MAX_ENTRIES = 1024 };

typedef struct td_entry {
    uint32_t size, tick;
    uint16_t stream;
} td_entry;

/* Messages that are coded together. */
typedef struct td_block {
    td_buffer entries, bytes;
} td_block;

td_block td_block_on(td_heap *heap);
void td_block_clear(td_block *block);
void td_block_free(td_block *block);

/* Describes the last size bytes, and reports whether the block has found memory for all so far. */
bool td_block_note(td_block *block, uint16_t stream, uint32_t tick, size_t size);
bool td_block_add(td_block *block, uint16_t stream, uint32_t tick, td_bytes message);

/* One end of a sequence of learned blocks. td_free ends it. After a failure it is of no further use. */
typedef struct td_sequence td_sequence;

td_sequence *td_sequence_new(td_heap *heap);
td_status td_sequence_decode(td_sequence *sequence, td_block *block, td_bytes payload, size_t limit);

typedef struct td_sequence_encoder td_sequence_encoder;

td_sequence_encoder *td_sequence_encoder_new(td_heap *heap);
td_status td_sequence_encode(td_sequence_encoder *encoder, const td_block *block, td_buffer *out);

/* The receiving end of a sequence of protobuf blocks. It starts as all zeros. */
typedef struct td_protobuf_sequence {
    struct td_pb_table *table;
    td_sequence *inner;
    uint16_t stream;
    uint8_t route;
} td_protobuf_sequence;

td_status td_protobuf_sequence_decode(td_protobuf_sequence *sequence, td_block *block, td_bytes payload, size_t limit);
void td_protobuf_sequence_free(td_heap *heap, td_protobuf_sequence *sequence);

#endif
