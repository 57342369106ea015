/* A queue of messages, for either direction. */
#ifndef TD_QUEUE_H
#define TD_QUEUE_H

#include "env.h"

typedef struct td_queued {
    td_shared *bytes;
    td_time at;
    uint32_t tick;
    uint32_t cost; /* What it counts against limits.queue_bytes. */
    uint16_t stream;
    uint8_t delivery;
    bool late;
} td_queued;

typedef struct td_queue {
    td_buffer items;
    size_t first;
} td_queue;

static inline td_queue td_queue_on(td_heap *heap) {
    td_queue queue = {td_buffer_on(heap), 0};
    return queue;
}

static inline size_t td_queue_length(const td_queue *queue) { return TD_COUNT(queue->items, td_queued) - queue->first; }

static inline td_queued *td_queue_at(const td_queue *queue, size_t index) {
    return TD_ITEMS(queue->items, td_queued) + queue->first + index;
}

/* Adds a message and retains its bytes, if there is memory. */
bool td_queue_push(td_queue *queue, td_queued message);

/* The caller releases the bytes. */
td_queued td_queue_pop(td_queue *queue);

/* Takes out the message at an index, and releases its bytes. */
void td_queue_drop(td_queue *queue, size_t index);
void td_queue_free(td_queue *queue);

#endif
