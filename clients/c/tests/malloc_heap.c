/* Stands in for src/heap.c under the sanitizers, which see nothing inside one block. It keeps the block's limit. */
#include "malloc_heap.h"

#include <stdlib.h>

typedef struct td_chunk {
    struct td_chunk *next, *previous;
    size_t size, padding;
} chunk;

typedef struct counted_heap {
    td_heap heap;
    size_t limit;
    chunk all;
} counted_heap;

long allocations_until_failure = -1;

td_heap *td_heap_init(void *memory, size_t size) {
    counted_heap *counted = (counted_heap *)memory;
    td_zero(counted, sizeof *counted);
    counted->limit = size;
    counted->all.next = &counted->all;
    counted->all.previous = &counted->all;
    return &counted->heap;
}

void *td_alloc(td_heap *heap, size_t size) {
    counted_heap *counted = (counted_heap *)heap;
    bool fails = allocations_until_failure == 0;
    allocations_until_failure -= allocations_until_failure >= 0;
    chunk *c = fails || size > counted->limit - heap->used ? NULL : (chunk *)malloc(sizeof *c + size);
    if (!c) return NULL;
    *c = (chunk){counted->all.next, &counted->all, size, 0};
    c->next->previous = c;
    counted->all.next = c;
    heap->used += size;
    heap->peak = TD_MAX(heap->peak, heap->used);
    return c + 1;
}

void td_free(td_heap *heap, void *block) {
    if (!block) return;
    chunk *c = (chunk *)block - 1;
    c->next->previous = c->previous;
    c->previous->next = c->next;
    heap->used -= c->size;
    free(c);
}

/* It always moves, so that a pointer which outlives a growth is caught. */
void *td_realloc(td_heap *heap, void *old, size_t size) {
    void *moved = td_alloc(heap, size);
    if (!moved || !old) return moved;
    td_copy(moved, old, TD_MIN(size, ((chunk *)old - 1)->size));
    td_free(heap, old);
    return moved;
}

void free_all(void *memory) {
    counted_heap *counted = (counted_heap *)memory;
    while (counted->all.next != &counted->all) td_free(&counted->heap, counted->all.next + 1);
}
