/* An allocator on the caller's block of memory. Free chunks merge with their neighbours, and wait in bins by size. */
#ifndef TD_HEAP_H
#define TD_HEAP_H

#include "base.h"

enum { TD_HEAP_BINS = 128 };

typedef struct td_heap {
    size_t used, peak;
    struct td_chunk *bins[TD_HEAP_BINS];
    uint64_t filled[TD_HEAP_BINS / 64];
} td_heap;

/* Puts a heap at the start of the block, which has 4 KiB to 1 GiB. */
td_heap *td_heap_init(void *memory, size_t size);

/* These return NULL if there is no room. What they return is aligned to 16 bytes. */
void *td_alloc(td_heap *heap, size_t size);
void *td_realloc(td_heap *heap, void *old, size_t size);
void td_free(td_heap *heap, void *block);

static inline void *td_alloc_zeroed(td_heap *heap, size_t size) {
    void *block = td_alloc(heap, size);
    if (block) td_zero(block, size);
    return block;
}

#endif
