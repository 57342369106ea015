/* The length framing of docs/spec/framing.md. */
#include "client.h"

#define MARK 0xfe000001u

enum { LARGEST = 2 << 20 };

size_t td_framer_head(td_framer *framer, const td_client *client, uint8_t head[TD_MAX_FRAMER_HEAD], size_t size) {
    const td_pairing *pairing = client ? client->pairing : NULL;
    bool switches = !framer->writes_short && pairing && pairing->live && pairing->terms.short_frames;
    size_t length = framer->writes_short ? 0 : 4;
    td_store_big(head, length, switches ? MARK : size);
    framer->writes_short |= switches;
    return length + (framer->writes_short ? td_store_varint(head + length, TD_MIN(size, LARGEST + 1)) : 0);
}

td_status td_framer_split(td_framer *framer, td_bytes *received, size_t limit, td_bytes *packet) {
    if (!framer->reads_short && received->size >= 4 && td_load_big32(received->data) == MARK) {
        framer->reads_short = true;
        *received = td_after(*received, 4);
    }
    size_t length = framer->reads_short ? 1 : 4;
    while (length < 4 && length <= received->size && received->data[length - 1] >= 0x80) length++;
    if (length > received->size) return TD_EMPTY;
    td_reader head = td_reader_on(td_span(received->data, length));
    uint64_t size = framer->reads_short ? td_read_varint(&head) : td_load_big32(received->data);
    if (head.failed) return TD_MALFORMED;
    if (size > TD_MIN(limit, LARGEST)) return TD_TOO_LARGE;
    if (size > received->size - length) return TD_EMPTY;
    *packet = td_span(received->data + length, (size_t)size);
    *received = td_after(*received, length + (size_t)size);
    return size > 0 ? TD_OK : TD_PEER_CLOSED;
}
