#include "assembly.h"

/* Pieces are kept in the order of their indexes. */
typedef struct piece {
    uint32_t index, offset, size;
} piece;

static size_t count_of(const td_assembly *a) { return TD_COUNT(a->pieces, piece); }

static const piece *piece_at(const td_assembly *a, size_t place) { return TD_ITEMS(a->pieces, piece) + place; }

static size_t place_of(const td_assembly *a, uint32_t index) {
    size_t low = 0;
    size_t high = count_of(a);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (piece_at(a, middle)->index < index) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

td_assembly td_assembly_of(td_heap *heap, uint32_t count) {
    td_assembly a = {td_buffer_on(heap), td_buffer_on(heap), count, 0};
    return a;
}

void td_assembly_free(td_assembly *a) {
    td_buffer_free(&a->pieces);
    td_buffer_free(&a->bytes);
    a->count = 0;
    a->leading = 0;
}

bool td_assembly_has(const td_assembly *a, uint32_t index) {
    size_t place = place_of(a, index);
    return place < count_of(a) && piece_at(a, place)->index == index;
}

bool td_assembly_add(td_assembly *a, uint32_t index, td_bytes data) {
    if (!td_reserve(&a->bytes, data.size)) return false;
    piece *added = (piece *)td_insert(&a->pieces, place_of(a, index) * sizeof(piece), sizeof(piece));
    if (!added) return false;
    *added = (piece){index, (uint32_t)a->bytes.size, (uint32_t)data.size};
    td_append(&a->bytes, data);
    while (a->leading < TD_MIN(a->count, count_of(a)) && piece_at(a, a->leading)->index == a->leading) a->leading++;
    return true;
}

bool td_assembly_is_complete(const td_assembly *a) { return count_of(a) >= a->count; }

size_t td_assembly_bitmap(const td_assembly *a, uint8_t bitmap[TD_ACK_SPAN / 8]) {
    size_t span = 0;
    td_zero(bitmap, TD_ACK_SPAN / 8);
    for (size_t place = a->leading; place < count_of(a) && span < TD_ACK_SPAN; place++) {
        uint32_t bit = piece_at(a, place)->index - a->leading;
        span = TD_MIN(bit + 1, TD_ACK_SPAN);
        if (bit < TD_ACK_SPAN) bitmap[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    return (span + 7) / 8;
}

/* GF(256) with the polynomial 0x11d, by the powers of 2 and their logarithms. */
typedef struct field {
    uint8_t power[2 * 255], log[256];
} field;

static void init_field(field *f) {
    unsigned x = 1;
    for (unsigned i = 0; i < sizeof f->power; i++) {
        f->power[i] = (uint8_t)x;
        f->log[x] = (uint8_t)(i % 255);
        x = (x << 1 ^ (x >> 7) * 0x11d) & 255;
    }
}

static uint8_t product(const field *f, unsigned a, unsigned b) { return a && b ? f->power[f->log[a] + f->log[b]] : 0; }

static uint8_t inverse(const field *f, unsigned a) { return a ? f->power[255 - f->log[a]] : 0; }

static void add_scaled(const field *f, uint8_t *to, const uint8_t *from, size_t size, unsigned factor) {
    for (size_t i = 0; i < size; i++) to[i] ^= product(f, from[i], factor);
}

/* Each parity shard gives an equation: the factors of the missing shards, and the parity less the shards at hand. */
static void solve(const td_assembly *a, const uint8_t *missing, size_t unknowns, uint8_t *equations, size_t size) {
    size_t at_hand = a->count - unknowns;
    size_t width = unknowns + size;
    field f;
    init_field(&f);
    for (size_t i = 0; i < unknowns; i++) {
        uint8_t *equation = equations + i * width;
        const piece *parity = piece_at(a, at_hand + i);
        for (size_t j = 0; j < unknowns; j++) equation[j] = inverse(&f, parity->index ^ missing[j]);
        td_copy(equation + unknowns, a->bytes.data + parity->offset, size);
        for (const piece *p = piece_at(a, 0); p < piece_at(a, at_hand); p++) {
            add_scaled(&f, equation + unknowns, a->bytes.data + p->offset, size, inverse(&f, parity->index ^ p->index));
        }
    }
    for (size_t i = 0; i < unknowns; i++) {
        uint8_t *pivot = equations + i * width;
        unsigned factor = inverse(&f, pivot[i]);
        for (size_t k = 0; k < width; k++) pivot[k] = product(&f, pivot[k], factor);
        for (size_t j = 0; j < unknowns; j++) {
            if (j != i) add_scaled(&f, equations + j * width, pivot, width, equations[j * width + i]);
        }
    }
}

static void recover(const td_assembly *a, td_buffer *out) {
    size_t size = piece_at(a, 0)->size;
    uint8_t missing[128];
    size_t unknowns = 0;
    for (uint32_t index = 0; index < a->count; index++) {
        missing[unknowns] = (uint8_t)index;
        unknowns += !td_assembly_has(a, index);
    }
    uint8_t *equations = (uint8_t *)td_alloc(out->heap, unknowns * (unknowns + size));
    uint8_t *data = equations ? (uint8_t *)td_push(out, a->count * size) : NULL;
    out->failed |= !data;
    if (data) {
        solve(a, missing, unknowns, equations, size);
        for (size_t i = 0; i < a->count - unknowns; i++)
            td_copy(data + piece_at(a, i)->index * size, a->bytes.data + piece_at(a, i)->offset, size);
        for (size_t i = 0; i < unknowns; i++)
            td_copy(data + missing[i] * size, equations + i * (unknowns + size) + unknowns, size);
    }
    td_free(out->heap, equations);
}

void td_assembly_join(const td_assembly *a, td_buffer *out) {
    if (a->leading < a->count) {
        recover(a, out);
        return;
    }
    td_reserve(out, a->bytes.size);
    for (size_t i = 0; i < a->count; i++) td_append(out, td_span(a->bytes.data + piece_at(a, i)->offset, piece_at(a, i)->size));
}
