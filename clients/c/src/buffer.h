/* Growing buffers, shared bytes, and a reader. Buffers and readers remember a failure, so a caller checks once. */
#ifndef TD_BUFFER_H
#define TD_BUFFER_H

#include "heap.h"

typedef struct td_buffer {
    td_heap *heap;
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} td_buffer;

/* A buffer may hold an array of one type. */
#define TD_ITEMS(buffer, type) ((type *)(void *)(buffer).data)
#define TD_COUNT(buffer, type) ((buffer).size / sizeof(type))

static inline td_buffer td_buffer_on(td_heap *heap) {
    td_buffer buffer = {heap, NULL, 0, 0, false};
    return buffer;
}

static inline td_bytes td_contents(const td_buffer *buffer) { return td_span(buffer->data, buffer->size); }

static inline void td_clear(td_buffer *buffer) {
    buffer->size = 0;
    buffer->failed = false;
}

bool td_grow(td_buffer *buffer, size_t more);

/* Makes room for more bytes. After that, data is not null. */
TD_INLINE bool td_reserve(td_buffer *buffer, size_t more) {
    return more < buffer->capacity - buffer->size || td_grow(buffer, more);
}

/* Adds bytes for the caller to fill, or returns NULL. */
TD_INLINE void *td_push(td_buffer *buffer, size_t size) {
    if (!td_reserve(buffer, size)) return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void *td_push_zeros(td_buffer *buffer, size_t size);
void *td_insert(td_buffer *buffer, size_t at, size_t size);
void td_erase(td_buffer *buffer, size_t at, size_t size);
void td_append(td_buffer *buffer, td_bytes bytes);
void td_append_fixed(td_buffer *buffer, size_t width, uint64_t value);
void td_append_varint(td_buffer *buffer, uint64_t value);
void td_append_sized(td_buffer *buffer, td_bytes bytes);

/* Writes value as a varint in place of the one byte at an offset. */
void td_patch_varint(td_buffer *buffer, size_t at, uint64_t value);

/* Gives back the room that is not in use. */
void td_fit(td_buffer *buffer);
void td_buffer_free(td_buffer *buffer);

/* Bytes that do not change, with a count of their owners. */
typedef struct td_shared {
    td_buffer buffer;
    size_t owners;
} td_shared;

/* Takes over the bytes of a buffer, and leaves it empty. Without memory it frees them, and returns NULL. */
td_shared *td_share(td_buffer *buffer);
td_shared *td_share_copy(td_heap *heap, td_bytes bytes);

/* These take NULL, which stands for no bytes. */
td_shared *td_retain(td_shared *shared);
void td_release(td_shared *shared);

static inline td_bytes td_shared_bytes(const td_shared *shared) {
    return shared ? td_contents(&shared->buffer) : td_span(NULL, 0);
}

/* After a failure, everything reads as zero or empty. */
typedef struct td_reader {
    const uint8_t *at;
    size_t left;
    bool failed;
} td_reader;

static inline td_reader td_reader_on(td_bytes bytes) {
    td_reader reader = {td_span(bytes.data, 0).data, bytes.size, false};
    return reader;
}

static inline td_bytes td_unread(const td_reader *reader) { return td_span(reader->at, reader->left); }

TD_INLINE void td_require(td_reader *reader, bool holds) {
    if (holds) return;
    reader->failed = true;
    reader->left = 0;
}

TD_INLINE td_bytes td_take(td_reader *reader, uint64_t size) {
    td_require(reader, size <= reader->left);
    td_bytes taken = {reader->at, reader->failed ? 0 : (size_t)size};
    reader->at += taken.size;
    reader->left -= taken.size;
    return taken;
}

uint64_t td_read_fixed(td_reader *reader, size_t width);

/* A varint of the protocol, which may be longer than it need be. */
uint64_t td_read_number(td_reader *reader, uint64_t most);
td_bytes td_read_sized(td_reader *reader);

uint64_t td_read_long_varint(td_reader *reader);

/* A varint of a codec, which must have its shortest form. */
TD_INLINE uint64_t td_read_varint(td_reader *reader) {
    if (reader->left == 0 || *reader->at >= 0x80) return td_read_long_varint(reader);
    reader->left--;
    return *reader->at++;
}

TD_INLINE td_bytes td_read_blob(td_reader *reader) { return td_take(reader, td_read_varint(reader)); }

#endif
