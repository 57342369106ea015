#include "wire.h"

enum { FULL = 0x40, RAW = 0x20, SIZED = 0x10, KEEP = 0x08, RESERVED = 0x04, DELIVERY = 0x03 };
enum { ALONE_RAW = 0x04, ALONE_RESERVED = 0x02, ALONE_ARRIVAL = 0x01, STREAM_FOLLOWS = 7, IN_STEP = 1 << 15 };

uint32_t td_sum_number(const td_crc *crc, uint32_t sum, uint64_t number) {
    uint8_t bytes[8];
    td_store(bytes, 8, number);
    return td_crc_update(crc, sum, td_span(bytes, 8));
}

td_seal td_seal_between(const td_crc *crc, uint64_t from, uint64_t to) {
    td_seal seal = {crc, from, to, td_sum_number(crc, td_sum_number(crc, 0, from), to)};
    return seal;
}

uint64_t td_expand(uint64_t low, int bits, uint64_t close_to) {
    int64_t number = td_add((int64_t)close_to, td_extend(low - close_to, bits));
    return number < 0 ? td_low_bits(low, bits) : (uint64_t)number;
}

td_rider td_read_rider(td_reader *riders) {
    unsigned first = (unsigned)td_read_fixed(riders, 1);
    td_rider rider = {TD_MIN(first, TD_SHORT_ACK), first & STREAM_FOLLOWS, 0, 0};
    if (first == TD_SHORT_ACK + STREAM_FOLLOWS) rider.stream = td_read_stream(riders);
    if (first != TD_HURRY) rider.low = td_read_fixed(riders, first == TD_SHORT_RECEIPT ? 4 : 2);
    if (rider.kind != TD_SHORT_ACK) return rider;
    rider.delay = (td_time)(rider.low >> TD_ACK_BITS) * TD_ACK_STEP;
    rider.low = td_low_bits(rider.low, TD_ACK_BITS);
    return rider;
}

bool td_split(const td_crc *crc, td_bytes *packet, unsigned version, td_wire_message *message) {
    td_reader reader = td_reader_on(*packet);
    while (version > 1 && reader.left > 0 && *reader.at >= TD_HURRY && *reader.at <= TD_SHORT_ACK + STREAM_FOLLOWS)
        td_read_rider(&reader);
    const uint8_t *start = reader.at;
    message->version = version;
    message->riders = td_span(packet->data, (size_t)(start - packet->data));
    message->rider_sum = td_crc_update(crc, 0, message->riders);
    unsigned first = (unsigned)td_read_fixed(&reader, 1);
    message->kind = first < TD_SNAPSHOT ? first : version > 1 && first >= TD_BLOCK ? TD_BLOCK : TD_SNAPSHOT;
    bool sized = first < TD_SNAPSHOT || (message->kind == TD_SNAPSHOT && first & SIZED);
    message->body = sized ? td_read_sized(&reader) : td_take(&reader, reader.left);
    if (first < TD_SNAPSHOT) td_take(&reader, 4);
    message->bytes = td_span(start, (size_t)(reader.at - start));
    *packet = td_unread(&reader);
    return !reader.failed;
}

bool td_is_known(const td_wire_message *message) {
    unsigned kind = message->kind;
    return (kind >= TD_ACK && kind <= (message->version > 1 ? TD_NAMED_BLOCK : TD_CLOSE)) || kind == TD_HELLO ||
           kind >= TD_SNAPSHOT;
}

static uint32_t trailing_checksum(const td_wire_message *message) {
    return (uint32_t)td_load(message->bytes.data + message->bytes.size - 4, 4) ^ message->rider_sum;
}

bool td_verify(const td_seal *seal, const td_wire_message *message) {
    return td_crc_update(seal->crc, seal->seed, td_span(message->bytes.data, message->bytes.size - 4)) ==
           trailing_checksum(message);
}

static void read_standalone(td_reader *reader, td_snapshot *s) {
    s->target = td_read_counter(reader);
    s->base = s->target - td_read_number(reader, s->target);
    s->epoch = s->base - td_read_number(reader, s->base);
    s->format = (uint32_t)td_read_fixed(reader, 2);
    td_require(reader, s->epoch != 0);
}

static void read_distance(td_reader *reader, td_snapshot *s) {
    s->base_bits = 16;
    s->target = td_read_number(reader, UINT32_MAX);
    td_require(reader, s->target != 0);
}

static void read_head_v1(td_reader *reader, unsigned flags, td_snapshot *s) {
    td_require(reader, !(flags & RESERVED) && (flags & DELIVERY) <= TD_EVERY);
    s->delivery = reader->failed ? TD_LATEST : (td_delivery)(flags & DELIVERY);
    s->raw = flags & RAW;
    td_require(reader, (s->full || !s->raw) && (s->keep || s->delivery != TD_LATEST));
    s->stream = td_read_stream(reader);
    if (s->full) {
        read_standalone(reader, s);
    } else {
        s->base = td_read_fixed(reader, 2);
        read_distance(reader, s);
    }
    if (s->delivery == TD_EVERY) s->order = td_read_fixed(reader, 2);
    if (s->delivery != TD_EVERY) s->tick = (uint32_t)td_read_number(reader, UINT32_MAX);
}

static void read_stream_and_order(td_reader *reader, td_snapshot *s) {
    uint64_t packed = td_read_number(reader, 2 * UINT16_MAX + 1);
    s->stream = (uint16_t)(packed >> 1);
    if (packed & 1) s->order = td_read_counter(reader);
}

static void read_head_v2(td_reader *reader, unsigned flags, td_snapshot *s) {
    if (s->full) {
        td_require(reader, !(flags & ALONE_RESERVED));
        s->raw = flags & ALONE_RAW;
        s->delivery = flags & ALONE_ARRIVAL ? TD_ARRIVAL : TD_LATEST;
        read_stream_and_order(reader, s);
        read_standalone(reader, s);
        s->tick = (uint32_t)td_read_number(reader, UINT32_MAX);
        return;
    }
    s->raw = flags & RAW;
    s->full = s->raw;
    s->stream = flags & STREAM_FOLLOWS;
    if (s->stream == STREAM_FOLLOWS) read_stream_and_order(reader, s);
    uint64_t packed = td_read_fixed(reader, 2);
    s->base_bits = TD_SHORT_BASE_BITS;
    s->base = td_low_bits(packed, TD_SHORT_BASE_BITS);
    s->target = packed >> TD_SHORT_BASE_BITS & 31;
    if (s->target == 0) {
        s->base |= td_read_number(reader, 63) << TD_SHORT_BASE_BITS;
        read_distance(reader, s);
    }
    s->tick = (uint32_t)(packed & IN_STEP ? s->target : td_read_number(reader, UINT32_MAX));
}

bool td_parse_snapshot(const td_wire_message *message, td_snapshot *s) {
    td_reader reader = td_reader_on(message->body);
    unsigned flags = message->bytes.data[0];
    td_zero(s, sizeof *s);
    s->full = flags & FULL;
    s->keep = flags & KEEP;
    if (message->version == 1) read_head_v1(&reader, flags, s);
    if (message->version > 1) read_head_v2(&reader, flags, s);
    s->checksum = (uint32_t)td_read_fixed(&reader, 4) ^ message->rider_sum;
    s->payload = td_unread(&reader);
    return !reader.failed;
}

static uint8_t flags_v1(const td_snapshot *s) {
    return (uint8_t)(TD_SNAPSHOT | (int)s->delivery | s->full * FULL | s->raw * RAW | s->keep * KEEP);
}

uint32_t td_snapshot_checksum(const td_seal *seal, const td_snapshot *s, td_bytes state) {
    const uint64_t numbers[7] = {
        seal->from, seal->to, s->target, s->base, s->epoch, s->order, s->tick | (uint64_t)s->format << 32};
    uint8_t identity[59];
    for (size_t i = 0; i < 7; i++) td_store(identity + 8 * i, 8, numbers[i]);
    td_store(identity + 56, 2, s->stream);
    identity[58] = flags_v1(s);
    uint32_t sum = td_crc_update(seal->crc, 0, state);
    return td_crc_update(seal->crc, td_crc_update(seal->crc, sum, td_span(identity, sizeof identity)), s->payload);
}

size_t td_write_raw_head(uint8_t head[TD_MAX_HEAD], const td_seal *seal, unsigned version, const td_snapshot *s, bool sized) {
    uint8_t body[TD_MAX_HEAD];
    size_t size = td_store_varint(body, (uint64_t)s->stream << (version > 1));
    size += td_store_varint(body + size, s->target);
    size += td_store_varint(body + size, s->target - s->base);
    size += td_store_varint(body + size, s->base - s->epoch);
    td_store(body + size, 4, (s->format & 0xffff) | s->order << 16);
    size += s->delivery == TD_EVERY ? 4 : 2 + td_store_varint(body + size + 2, s->tick);
    td_store(body + size, 4, td_snapshot_checksum(seal, s, s->payload));
    size += 4;

    head[0] =
        version == 1 ? flags_v1(s) : (uint8_t)(TD_SNAPSHOT | FULL | ALONE_RAW | s->keep * KEEP | (s->delivery == TD_ARRIVAL));
    if (sized) head[0] |= SIZED;
    size_t start = 1 + (sized ? td_store_varint(head + 1, size + s->payload.size) : 0);
    td_copy(head + start, body, size);
    return start + size;
}

bool td_parse_block(const td_wire_message *message, td_block_head *head) {
    td_reader reader = td_reader_on(message->body);
    head->named = message->kind == TD_NAMED_BLOCK;
    uint64_t packed = head->named ? td_read_number(&reader, 63) : message->bytes.data[0];
    head->number = td_low_bits(packed, TD_BLOCK_BITS);
    head->raw = head->named && packed >> TD_BLOCK_BITS;
    head->stream = head->named ? td_read_stream(&reader) : 0;
    head->checksum = head->named ? trailing_checksum(message) : (uint32_t)td_read_fixed(&reader, 4) ^ message->rider_sum;
    head->payload = td_unread(&reader);
    return !reader.failed;
}

uint32_t td_block_sum(const td_seal *seal, const td_block *block, uint64_t first, uint32_t format, td_bytes payload) {
    uint8_t bytes[10];
    td_store(bytes, 4, format);
    uint32_t sum = td_crc_update(seal->crc, td_sum_number(seal->crc, seal->seed, first), td_span(bytes, 4));
    for (size_t i = 0; i < TD_COUNT(block->entries, td_entry); i++) {
        const td_entry *entry = &TD_ITEMS(block->entries, td_entry)[i];
        td_store(bytes, 2, entry->stream);
        td_store(bytes + 2, 8, entry->tick | (uint64_t)entry->size << 32);
        sum = td_crc_update(seal->crc, sum, td_span(bytes, 10));
    }
    return td_crc_update(seal->crc, td_crc_update(seal->crc, sum, td_contents(&block->bytes)), payload);
}

static void note_carrier(td_packer *packer, size_t start, size_t checksum) {
    if (packer->carrier_checksum || packer->data[start] == TD_HELLO) return;
    packer->carrier = start;
    packer->carrier_checksum = checksum;
}

bool td_pack(td_packer *packer, td_bytes head, size_t checksum_offset, td_bytes tail) {
    size_t start = packer->size;
    if (head.size + tail.size > td_room(packer)) return false;
    td_copy(packer->data + start, head.data, head.size);
    td_copy(packer->data + start + head.size, tail.data, tail.size);
    packer->size += head.size + tail.size;
    note_carrier(packer, start, start + checksum_offset);
    return true;
}

bool td_pack_sealed(td_packer *packer, const td_seal *seal, unsigned kind, const uint64_t *numbers, size_t count, td_bytes tail) {
    size_t body = tail.size;
    for (size_t i = 0; i < count; i++) body += td_varint_size(numbers[i]);
    size_t size = 1 + td_varint_size(body) + body;
    if (size + 4 > td_room(packer)) return false;
    uint8_t *start = packer->data + packer->size;
    uint8_t *at = start + 1;
    *start = (uint8_t)kind;
    at += td_store_varint(at, body);
    for (size_t i = 0; i < count; i++) at += td_store_varint(at, numbers[i]);
    td_copy(at, tail.data, tail.size);
    td_store(start + size, 4, td_crc_update(seal->crc, seal->seed, td_span(start, size)));
    note_carrier(packer, packer->size, packer->size + size);
    packer->size += size + 4;
    return true;
}

void td_mount(td_packer *packer, const td_crc *crc, td_bytes riders) {
    if (riders.size == 0) return;
    uint8_t *checksum = packer->data + packer->carrier_checksum;
    uint8_t *carrier = packer->data + packer->carrier;
    td_store(checksum, 4, td_load(checksum, 4) ^ td_crc_update(crc, 0, riders));
    td_move(carrier + riders.size, carrier, packer->size - packer->carrier);
    td_copy(carrier, riders.data, riders.size);
    packer->size += riders.size;
}
