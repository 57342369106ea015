#include "queue.h"

bool td_queue_push(td_queue *queue, td_queued message) {
    td_queued *room = (td_queued *)td_push(&queue->items, sizeof message);
    if (!room) return false;
    *room = message;
    td_retain(message.bytes);
    return true;
}

td_queued td_queue_pop(td_queue *queue) {
    td_queued message = *td_queue_at(queue, 0);
    queue->first++;
    if (queue->first >= td_queue_length(queue)) {
        td_erase(&queue->items, 0, queue->first * sizeof message);
        queue->first = 0;
    }
    return message;
}

void td_queue_drop(td_queue *queue, size_t index) {
    td_release(td_queue_at(queue, index)->bytes);
    td_erase(&queue->items, (queue->first + index) * sizeof(td_queued), sizeof(td_queued));
}

void td_queue_free(td_queue *queue) {
    while (td_queue_length(queue) > 0) td_release(td_queue_pop(queue).bytes);
    td_buffer_free(&queue->items);
}
