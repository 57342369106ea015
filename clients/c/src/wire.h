/* Reads and writes the messages of docs/spec/wire-format.md and docs/spec/wire-format-2.md. It keeps no protocol state. */
#ifndef TD_WIRE_H
#define TD_WIRE_H

#include "codec.h"
#include "env.h"

enum td_kind {
    TD_ACK = 0x01,
    TD_RECEIPT,
    TD_PART,
    TD_PART_ACK,
    TD_RESYNC,
    TD_PROBE,
    TD_HOLDINGS,
    TD_RECEIPT_PROBE,
    TD_PING,
    TD_PONG,
    TD_CLOSE,
    TD_RESTART,
    TD_LOSS,
    TD_CLOSE_STREAM,
    TD_STREAM_CLOSED,
    TD_SHARD,
    TD_INPUTS,
    TD_NOTHING,
    TD_PIECE,
    TD_NAMED_BLOCK,
    TD_HURRY = 0x16,
    TD_SHORT_RECEIPT,
    TD_SHORT_ACK,
    TD_HELLO = 0x74,
    TD_SNAPSHOT = 0x80,
    TD_BLOCK = 0xe0
};

#define TD_MAX_NUMBER (((uint64_t)1 << 62) - 1)
#define TD_ACK_STEP (16 * TD_MILLISECOND)
#define TD_MAX_ACK_DELAY (7 * TD_ACK_STEP)

enum { TD_MAX_HEAD = 56, TD_MAX_REASON = 118, TD_MAX_BLOCK_BYTES = 64 << 10, TD_MAX_INPUTS = 64, TD_MAX_RIDER = 6 };
enum { TD_ACK_BITS = 13, TD_SHORT_BASE_BITS = 10, TD_BLOCK_BITS = 5 };

/* The bits of the number that starts an input's entry. */
enum { TD_NEXT_TICK = 1, TD_SAME_INPUT = 2, TD_RESIZED = 4, TD_INPUT_FLAG_BITS = 3 };

/* Ties checksums to one direction of one session. That of a hello has only its crc. */
typedef struct td_seal {
    const td_crc *crc;
    uint64_t from, to;
    uint32_t seed;
} td_seal;

td_seal td_seal_between(const td_crc *crc, uint64_t from, uint64_t to);

/* Returns the number closest to another that has these low bits. */
uint64_t td_expand(uint64_t low, int bits, uint64_t close_to);

static inline uint64_t td_read_counter(td_reader *reader) { return td_read_number(reader, TD_MAX_NUMBER); }
static inline uint16_t td_read_stream(td_reader *reader) { return (uint16_t)td_read_number(reader, UINT16_MAX); }

/* One message of a packet, delimited but not yet verified. */
typedef struct td_wire_message {
    unsigned kind, version;
    td_bytes riders, bytes, body;
    uint32_t rider_sum;
} td_wire_message;

/* Cuts the first message off a packet, and reports whether it is whole. */
bool td_split(const td_crc *crc, td_bytes *packet, unsigned version, td_wire_message *message);
bool td_is_known(const td_wire_message *message);

/* Checks any message but a snapshot or a block, whose checksum covers what it rebuilds. */
bool td_verify(const td_seal *seal, const td_wire_message *message);

typedef struct td_rider {
    unsigned kind;
    uint16_t stream;
    uint64_t low;
    td_time delay;
} td_rider;

td_rider td_read_rider(td_reader *riders);

typedef struct td_snapshot {
    uint16_t stream;
    td_delivery delivery;
    bool full, raw, keep;
    /* Zero if it stands alone. Otherwise base has only this many bits, and target and tick count from the baseline's. */
    int base_bits;
    uint64_t target, base, epoch, order;
    uint32_t tick, format, checksum;
    td_bytes payload;
} td_snapshot;

bool td_parse_snapshot(const td_wire_message *message, td_snapshot *snapshot);
uint32_t td_snapshot_checksum(const td_seal *seal, const td_snapshot *snapshot, td_bytes state);

/* Writes all of a raw snapshot that comes before its payload, and returns its size. The checksum comes last. */
size_t td_write_raw_head(uint8_t head[TD_MAX_HEAD], const td_seal *seal, unsigned version, const td_snapshot *snapshot,
                         bool sized);

typedef struct td_block_head {
    uint64_t number;
    bool named, raw;
    uint16_t stream;
    uint32_t checksum;
    td_bytes payload;
} td_block_head;

bool td_parse_block(const td_wire_message *message, td_block_head *head);

/* A block's checksum is this, continued over its number. */
uint32_t td_block_sum(const td_seal *seal, const td_block *block, uint64_t first, uint32_t format, td_bytes payload);
uint32_t td_sum_number(const td_crc *crc, uint32_t sum, uint64_t number);

/* Fills a packet with messages. */
typedef struct td_packer {
    uint8_t *data;
    size_t size, limit;
    /* Where the first message that can carry riders starts, and where its checksum is. The latter is zero if there is none. */
    size_t carrier, carrier_checksum;
    bool finished; /* It ends with a block that has no length. */
} td_packer;

static inline size_t td_room(const td_packer *packer) { return packer->finished ? 0 : packer->limit - packer->size; }

/* These report whether the message fits. A sealed one has its numbers as varints, and then the tail. */
bool td_pack_sealed(td_packer *packer, const td_seal *seal, unsigned kind, const uint64_t *numbers, size_t count, td_bytes tail);
bool td_pack(td_packer *packer, td_bytes head, size_t checksum_offset, td_bytes tail);

#define TD_NUMBERS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
#define TD_PACK_CONTROL(packer, seal, kind, ...) td_pack_sealed(packer, seal, kind, TD_NUMBERS(__VA_ARGS__), td_span(NULL, 0))

/* Puts riders before the carrier. It is the last thing done to a packet, which has room for them. */
void td_mount(td_packer *packer, const td_crc *crc, td_bytes riders);

#endif
