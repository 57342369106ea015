#include "buffer.h"

bool td_grow(td_buffer *buffer, size_t more) {
    uint8_t *data = NULL;
    size_t capacity = 0;
    if (more < (size_t)1 << 30) {
        size_t least = buffer->size + more + 1;
        capacity = TD_MAX(least + 31, buffer->capacity + buffer->capacity / 2);
        data = (uint8_t *)td_realloc(buffer->heap, buffer->data, capacity);
    }
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *td_push_zeros(td_buffer *buffer, size_t size) {
    void *room = td_push(buffer, size);
    if (room) td_zero(room, size);
    return room;
}

void *td_insert(td_buffer *buffer, size_t at, size_t size) {
    size_t behind = buffer->size - at;
    if (!td_push(buffer, size)) return NULL;
    td_move(buffer->data + at + size, buffer->data + at, behind);
    return buffer->data + at;
}

void td_erase(td_buffer *buffer, size_t at, size_t size) {
    if (size == 0) return;
    buffer->size -= size;
    td_move(buffer->data + at, buffer->data + at + size, buffer->size - at);
}

void td_append(td_buffer *buffer, td_bytes bytes) {
    void *room = td_push(buffer, bytes.size);
    if (room) td_copy(room, bytes.data, bytes.size);
}

void td_append_fixed(td_buffer *buffer, size_t width, uint64_t value) {
    uint8_t *room = (uint8_t *)td_push(buffer, width);
    if (room) td_store(room, width, value);
}

void td_append_varint(td_buffer *buffer, uint64_t value) {
    if (td_reserve(buffer, 10)) buffer->size += td_store_varint(buffer->data + buffer->size, value);
}

void td_append_sized(td_buffer *buffer, td_bytes bytes) {
    td_append_varint(buffer, bytes.size);
    td_append(buffer, bytes);
}

void td_patch_varint(td_buffer *buffer, size_t at, uint64_t value) {
    if (value >= 0x80 && !buffer->failed) td_insert(buffer, at, td_varint_size(value) - 1);
    if (!buffer->failed) td_store_varint(buffer->data + at, value);
}

void td_fit(td_buffer *buffer) {
    if (buffer->capacity - buffer->size <= 64 + buffer->size / 16) return;
    uint8_t *data = (uint8_t *)td_realloc(buffer->heap, buffer->data, buffer->size);
    if (!data) return;
    buffer->data = data;
    buffer->capacity = buffer->size;
}

void td_buffer_free(td_buffer *buffer) {
    td_free(buffer->heap, buffer->data);
    *buffer = td_buffer_on(buffer->heap);
}

td_shared *td_share(td_buffer *buffer) {
    td_shared *shared = buffer->failed ? NULL : (td_shared *)td_alloc(buffer->heap, sizeof *shared);
    if (!shared) {
        td_buffer_free(buffer);
        return NULL;
    }
    td_fit(buffer);
    shared->buffer = *buffer;
    shared->owners = 1;
    *buffer = td_buffer_on(buffer->heap);
    return shared;
}

td_shared *td_share_copy(td_heap *heap, td_bytes bytes) {
    td_buffer buffer = td_buffer_on(heap);
    td_append(&buffer, bytes);
    return td_share(&buffer);
}

td_shared *td_retain(td_shared *shared) {
    if (shared) shared->owners++;
    return shared;
}

void td_release(td_shared *shared) {
    if (!shared) return;
    shared->owners--;
    if (shared->owners > 0) return;
    td_buffer_free(&shared->buffer);
    td_free(shared->buffer.heap, shared);
}

uint64_t td_read_fixed(td_reader *reader, size_t width) {
    td_bytes bytes = td_take(reader, width);
    return td_load(bytes.data, bytes.size);
}

uint64_t td_read_number(td_reader *reader, uint64_t most) {
    uint64_t value = 0;
    for (size_t i = 0; i < reader->left && i < 10; i++) {
        uint8_t digit = reader->at[i];
        value |= (uint64_t)(digit & 0x7f) << 7 * i;
        if (digit >= 0x80) continue;
        if (value > most || (i == 9 && digit > 1)) break;
        td_take(reader, i + 1);
        return value;
    }
    td_require(reader, false);
    return 0;
}

td_bytes td_read_sized(td_reader *reader) { return td_take(reader, td_read_number(reader, INT32_MAX)); }

uint64_t td_read_long_varint(td_reader *reader) {
    size_t before = reader->left;
    uint64_t value = td_read_number(reader, UINT64_MAX);
    td_require(reader, before - reader->left == td_varint_size(value));
    return reader->failed ? 0 : value;
}
