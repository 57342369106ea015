/* Collects the pieces of one message. Its memory follows the bytes that arrived, never the count that the peer declared. */
#ifndef TD_ASSEMBLY_H
#define TD_ASSEMBLY_H

#include "buffer.h"

enum { TD_ACK_SPAN = 768 };

typedef struct td_assembly {
    td_buffer pieces, bytes;
    uint32_t count;
    uint32_t leading; /* The count of pieces before the first missing one. */
} td_assembly;

td_assembly td_assembly_of(td_heap *heap, uint32_t count);
void td_assembly_free(td_assembly *assembly);
bool td_assembly_has(const td_assembly *assembly, uint32_t index);

/* Adds a piece that has not come yet, if there is memory. An index from count on is that of a parity shard. */
bool td_assembly_add(td_assembly *assembly, uint32_t index, td_bytes data);
bool td_assembly_is_complete(const td_assembly *assembly);

/* Appends a complete message. If some pieces are parity, all must be of one size. */
void td_assembly_join(const td_assembly *assembly, td_buffer *out);

/* Describes the pieces from the first missing one on, as a part ack does, and returns the bytes used. */
size_t td_assembly_bitmap(const td_assembly *assembly, uint8_t bitmap[TD_ACK_SPAN / 8]);

#endif
