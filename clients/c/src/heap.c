#include "heap.h"

enum { HEAD = 16, SMALLEST = 32, LARGEST = 1 << 30 };

/* The links lie where the bytes of a chunk in use do. */
typedef struct td_chunk {
    uint32_t size, size_before;
    uint32_t is_free, padding;
    struct td_chunk *next, *previous;
} chunk;

static chunk *chunk_at(void *base, ptrdiff_t offset) { return (chunk *)(void *)((uint8_t *)base + offset); }

static chunk *following(chunk *c) { return chunk_at(c, (ptrdiff_t)c->size); }

static uint32_t chunk_size(size_t size) { return (uint32_t)TD_MAX((size + HEAD + 15) & ~(size_t)15, SMALLEST); }

/* There are four bins for each power of two. */
static int bin_of(uint32_t size) {
    int length = td_bitlen(size);
    return (length - 5) * 4 + (int)(size >> (length - 3) & 3);
}

static void set_size(chunk *c, uint32_t size) {
    c->size = size;
    following(c)->size_before = size;
}

static void enter_bin(td_heap *heap, chunk *c) {
    int bin = bin_of(c->size);
    c->is_free = 1;
    c->previous = NULL;
    c->next = heap->bins[bin];
    if (c->next) c->next->previous = c;
    heap->bins[bin] = c;
    heap->filled[bin / 64] |= (uint64_t)1 << bin % 64;
    heap->used -= c->size;
}

static void leave_bin(td_heap *heap, chunk *c) {
    int bin = bin_of(c->size);
    c->is_free = 0;
    if (c->next) c->next->previous = c->previous;
    *(c->previous ? &c->previous->next : &heap->bins[bin]) = c->next;
    if (!heap->bins[bin]) heap->filled[bin / 64] &= ~((uint64_t)1 << bin % 64);
    heap->used += c->size;
}

static void absorb_following(td_heap *heap, chunk *c) {
    chunk *after = following(c);
    if (!after->is_free) return;
    leave_bin(heap, after);
    set_size(c, c->size + after->size);
}

/* Frees what a chunk in use has beyond size, and returns its bytes. */
static void *trim(td_heap *heap, chunk *c, uint32_t size) {
    uint32_t spare = c->size - size;
    if (spare >= SMALLEST) {
        set_size(c, size);
        chunk *rest = following(c);
        set_size(rest, spare);
        absorb_following(heap, rest);
        enter_bin(heap, rest);
    }
    heap->peak = TD_MAX(heap->peak, heap->used);
    return chunk_at(c, HEAD);
}

td_heap *td_heap_init(void *memory, size_t size) {
    size_t skipped = (size_t)(0 - (uintptr_t)memory) & 15;
    size_t own = (sizeof(td_heap) + 15) & ~(size_t)15;
    td_heap *heap = (td_heap *)(void *)((uint8_t *)memory + skipped);
    td_zero(heap, sizeof *heap);

    /* A head at the end stands for a chunk that is always in use. */
    chunk *all = chunk_at(heap, (ptrdiff_t)own);
    all->size_before = 0;
    set_size(all, (uint32_t)((size - skipped - own - SMALLEST) & ~(size_t)15));
    following(all)->is_free = 0;
    heap->used = all->size;
    enter_bin(heap, all);
    return heap;
}

static chunk *find(const td_heap *heap, uint32_t size) {
    int bin = bin_of(size);
    int tries = 8;
    for (chunk *c = heap->bins[bin]; c && tries > 0; c = c->next, tries--) {
        if (c->size >= size) return c;
    }
    for (bin++; bin < TD_HEAP_BINS; bin = (bin | 63) + 1) {
        uint64_t larger = heap->filled[bin / 64] >> bin % 64;
        if (larger) return heap->bins[bin + td_lowest_bit(larger)];
    }
    return NULL;
}

void *td_alloc(td_heap *heap, size_t size) {
    chunk *c = size < LARGEST ? find(heap, chunk_size(size)) : NULL;
    if (!c) return NULL;
    leave_bin(heap, c);
    return trim(heap, c, chunk_size(size));
}

void *td_realloc(td_heap *heap, void *old, size_t size) {
    if (!old) return td_alloc(heap, size);
    if (size >= LARGEST) return NULL;
    chunk *c = chunk_at(old, -HEAD);
    uint32_t wanted = chunk_size(size);
    const chunk *after = following(c);
    if (wanted > c->size && after->is_free && wanted <= c->size + after->size) absorb_following(heap, c);
    if (wanted <= c->size) return trim(heap, c, wanted);

    void *moved = td_alloc(heap, size);
    if (!moved) return NULL;
    td_copy(moved, old, c->size - HEAD);
    td_free(heap, old);
    return moved;
}

void td_free(td_heap *heap, void *block) {
    if (!block) return;
    chunk *c = chunk_at(block, -HEAD);
    absorb_following(heap, c);
    chunk *before = chunk_at(c, -(ptrdiff_t)c->size_before);
    if (before != c && before->is_free) {
        leave_bin(heap, before);
        set_size(before, before->size + c->size);
        c = before;
    }
    enter_bin(heap, c);
}
