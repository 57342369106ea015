/* The client's side of docs/spec/netconn-format.md. */
#include "codec.h"
#include "crc.h"
#include "random.h"

enum { LONG_BLOCK = 0xfc, CODEC, PACKET, HEADER };
enum { LEARNED, PROTOBUF, CODECS };
enum { MARK_SIZE = 8, MAX_PAYLOAD = 128 << 10, MAX_BLOCK = 64 << 10, MAX_HEADER = 32, MAX_CODEC_FRAMES = 8 };

typedef struct output {
    td_sequence_encoder *encoder;
    td_block block;
    td_buffer bytes;
    size_t sent, limit;
    uint32_t sum;
} output;

typedef struct input {
    uint8_t mark[MARK_SIZE];
    td_buffer plain; /* What came before the mark. */
    size_t released; /* How much of that the game was given last. */
    bool has_mark, has_answer;

    td_buffer frame;
    bool frame_is_used;
    unsigned codec, codec_frames, header;
    td_sequence *learned;
    td_protobuf_sequence protobuf;
    uint32_t sum;

    td_block block;
    size_t next_entry, offset;
} input;

struct td_netconn {
    td_heap *heap;
    td_status error;
    output out;
    input in;
    td_crc crc;
};

td_status td_netconn_init(td_netconn **conn, void *memory, size_t size, uint64_t seed) {
    *conn = NULL;
    if (!memory || size < TD_MIN_MEMORY || seed == 0) return TD_CONFIG;
    size = TD_MIN(size, (size_t)1 << 30);
    td_heap *heap = td_heap_init(memory, size);
    td_netconn *c = (td_netconn *)td_alloc_zeroed(heap, sizeof *c);
    td_random random = {seed, NULL, NULL};
    uint64_t id = td_random_next(&random);
    c->heap = heap;
    td_crc_init(&c->crc);
    c->out.block = td_block_on(heap);
    c->out.bytes = td_buffer_on(heap);
    c->out.limit = size / 8;
    c->out.encoder = td_sequence_encoder_new(heap);
    c->in.block = td_block_on(heap);
    c->in.plain = td_buffer_on(heap);
    c->in.frame = td_buffer_on(heap);
    td_append(&c->out.bytes, td_span("\xf7\x9ctdelt\x03", 8));
    td_append_fixed(&c->out.bytes, 8, id);
    td_append_fixed(&c->out.bytes, 2, CODEC | LEARNED << 8);
    if (!c->out.encoder || c->out.bytes.failed) return TD_MEMORY;
    td_store(c->in.mark, MARK_SIZE, ~id);
    c->out.sum = td_crc_update(&c->crc, 0, td_span(c->out.bytes.data + 8, 8));
    c->in.sum = td_crc_update(&c->crc, 0, td_span(c->in.mark, MARK_SIZE));
    *conn = c;
    return TD_OK;
}

static uint32_t sum_length(const td_netconn *c, uint32_t sum, size_t length) {
    uint8_t bytes[10];
    size_t size = td_store_varint(bytes, length);
    return td_crc_update(&c->crc, sum, td_span(bytes, size));
}

/* With a header, a longer message stands for two writes. */
static uint32_t sum_block(const td_netconn *c, uint32_t sum, const td_block *block, size_t header) {
    for (size_t i = 0; i < TD_COUNT(block->entries, td_entry); i++) {
        size_t size = TD_ITEMS(block->entries, td_entry)[i].size;
        bool is_two = header > 0 && size > header;
        if (is_two) sum = sum_length(c, sum, header);
        sum = sum_length(c, sum, is_two ? size - header : size);
    }
    return td_crc_update(&c->crc, sum, td_contents(&block->bytes));
}

/* ---- Writing ---- */

static void fail(td_netconn *c, td_status status) {
    if (c->error == TD_OK) c->error = status;
}

static void flush_block(td_netconn *c) {
    output *out = &c->out;
    if (out->block.entries.size == 0 || c->error != TD_OK) return;
    td_buffer payload = td_buffer_on(c->heap);
    fail(c, td_sequence_encode(out->encoder, &out->block, &payload));
    if (payload.size > MAX_PAYLOAD) fail(c, TD_TOO_LARGE);
    out->sum = sum_block(c, out->sum, &out->block, 0);
    size_t before = out->bytes.size;
    td_append_fixed(&out->bytes, 1, TD_MIN(payload.size, LONG_BLOCK));
    if (payload.size >= LONG_BLOCK) td_append_varint(&out->bytes, payload.size);
    td_append(&out->bytes, td_contents(&payload));
    td_append_fixed(&out->bytes, 4, out->sum);
    if (out->bytes.failed) fail(c, TD_MEMORY);
    if (c->error != TD_OK) out->bytes.size = before;
    td_buffer_free(&payload);
    td_block_clear(&out->block);
}

static td_status check_room(td_netconn *c, size_t size) {
    output *out = &c->out;
    td_erase(&out->bytes, 0, out->sent);
    out->sent = 0;
    if (c->error != TD_OK) return c->error;
    if (size > 2 * out->limit) return TD_TOO_LARGE;
    return out->bytes.size > out->limit ? TD_QUEUE_FULL : TD_OK;
}

td_status td_netconn_write(td_netconn *c, const void *data, size_t size) {
    td_block *block = &c->out.block;
    td_status status = check_room(c, size);
    if (status != TD_OK) return status;
    for (td_reader rest = td_reader_on(td_span(data, size)); rest.left > 0 && c->error == TD_OK;) {
        td_bytes piece = td_take(&rest, TD_MIN(rest.left, MAX_BLOCK));
        if (block->bytes.size + piece.size > MAX_BLOCK || TD_COUNT(block->entries, td_entry) == TD_MAX_ENTRIES) flush_block(c);
        if (!td_block_add(block, 0, 0, piece)) fail(c, TD_MEMORY);
    }
    return c->error;
}

td_status td_netconn_write_packet(td_netconn *c, const void *packet, size_t size) {
    td_status status = size == 0 ? TD_CONFIG : size > TD_NETCONN_PACKET ? TD_TOO_LARGE : check_room(c, size);
    if (status != TD_OK) return status;
    flush_block(c);
    if (!td_reserve(&c->out.bytes, size + 16)) fail(c, TD_MEMORY);
    if (c->error != TD_OK) return c->error;
    td_append_fixed(&c->out.bytes, 1, PACKET);
    td_append_sized(&c->out.bytes, td_span(packet, size));
    return TD_OK;
}

td_bytes td_netconn_output(td_netconn *c) {
    flush_block(c);
    return td_after(td_contents(&c->out.bytes), c->out.sent);
}

void td_netconn_sent(td_netconn *c, size_t size) { c->out.sent += TD_MIN(size, c->out.bytes.size - c->out.sent); }

/* ---- Reading ---- */

/* Returns how many bytes at the end of the plain ones are a beginning of the mark, or all of it. */
static size_t marked_suffix(const input *in) {
    size_t size = TD_MIN(in->plain.size, MARK_SIZE);
    while (size > 0 && !td_equal(td_span(in->plain.data + in->plain.size - size, size), td_span(in->mark, size))) size--;
    return size;
}

static td_status read_plain(input *in, td_bytes *received, td_netconn_item *item) {
    td_erase(&in->plain, 0, in->released);
    while (received && received->size > 0 && !in->has_mark && in->plain.size < MAX_BLOCK) {
        td_append_fixed(&in->plain, 1, received->data[0]);
        in->has_mark = received->data[0] == in->mark[MARK_SIZE - 1] && marked_suffix(in) == MARK_SIZE;
        *received = td_after(*received, 1);
    }
    if (in->plain.failed) return TD_MEMORY;
    in->released = in->plain.size - (received ? marked_suffix(in) : 0);
    *item = (td_netconn_item){false, td_span(in->plain.data, in->released)};
    return in->released > 0 ? TD_OK : TD_EMPTY;
}

/* Finds a frame's body, and returns its whole size. That is one more than there is while the head is incomplete, and zero if it
 * is wrong. */
static size_t measure(td_bytes frame, td_bytes *body) {
    if (frame.size == 0) return 1;
    unsigned first = frame.data[0];
    size_t head = 1;
    size_t size = first == CODEC || first == HEADER ? 1 : first;
    if (first == LONG_BLOCK || first == PACKET) {
        if (frame.size < 4 && (frame.size == 1 || frame.data[1] >= 0x80) && frame.data[frame.size - 1] >= 0x80)
            return frame.size + 1;
        td_reader reader = td_reader_on(td_span(frame.data + 1, TD_MIN(frame.size - 1, 3)));
        size = (size_t)td_read_number(&reader, first == PACKET ? TD_NETCONN_PACKET : MAX_PAYLOAD);
        if (size == 0) return 0;
        head = (size_t)(reader.at - frame.data);
    }
    *body = td_span(frame.data + head, size);
    return head + size + (first <= LONG_BLOCK ? 4 : 0);
}

static td_status take_codec(td_netconn *c, unsigned codec) {
    input *in = &c->in;
    if (codec >= CODECS || in->codec_frames == MAX_CODEC_FRAMES) return TD_MALFORMED;
    in->codec = codec;
    in->codec_frames++;
    td_free(c->heap, in->learned);
    td_protobuf_sequence_free(c->heap, &in->protobuf);
    in->learned = codec == LEARNED ? td_sequence_new(c->heap) : NULL;
    return codec == LEARNED && !in->learned ? TD_MEMORY : TD_OK;
}

static td_status take_block(td_netconn *c, td_bytes payload) {
    input *in = &c->in;
    in->next_entry = 0;
    in->offset = 0;
    td_status status = in->codec == LEARNED ? td_sequence_decode(in->learned, &in->block, payload, MAX_BLOCK)
                                            : td_protobuf_sequence_decode(&in->protobuf, &in->block, payload, MAX_BLOCK);
    if (status != TD_OK) return status;
    in->sum = sum_block(c, in->sum, &in->block, in->header);
    return in->sum == td_load(payload.data + payload.size, 4) ? TD_OK : TD_CHECKSUM;
}

/* Gives the next write of the block in hand, if there is one. */
static bool next_write(input *in, td_netconn_item *item) {
    for (; in->next_entry < TD_COUNT(in->block.entries, td_entry); in->next_entry++) {
        td_entry *entry = TD_ITEMS(in->block.entries, td_entry) + in->next_entry;
        if (entry->size == 0) continue;
        /* The tick, which netconn does not use, notes that the header has been given. */
        size_t size = in->header > 0 && entry->size > in->header && entry->tick == 0 ? in->header : entry->size;
        *item = (td_netconn_item){false, td_span(in->block.bytes.data + in->offset, size)};
        in->offset += size;
        entry->size -= (uint32_t)size;
        entry->tick = 1;
        return true;
    }
    return false;
}

/* Collects a frame and takes it. It returns TD_EMPTY if that is not whole yet. */
static td_status read_frame(td_netconn *c, td_bytes *received, td_netconn_item *item) {
    input *in = &c->in;
    td_bytes body = td_span(NULL, 0);
    if (in->frame_is_used) td_clear(&in->frame);
    in->frame_is_used = false;
    for (size_t size = 0; !in->frame_is_used;) {
        size = measure(td_contents(&in->frame), &body);
        if (size == 0) return TD_MALFORMED;
        in->frame_is_used = size == in->frame.size;
        size_t taken = TD_MIN(size - in->frame.size, received->size);
        if (taken == 0 && !in->frame_is_used) return TD_EMPTY;
        if (taken > 0) td_append(&in->frame, td_span(received->data, taken));
        if (in->frame.failed) return TD_MEMORY;
        *received = td_after(*received, taken);
    }
    unsigned first = in->frame.data[0];
    if (first == CODEC) return take_codec(c, body.data[0]);
    if (in->codec_frames == 0) return TD_MALFORMED;
    if (first == HEADER) in->header = body.data[0];
    if (first == PACKET) *item = (td_netconn_item){true, body};
    return first <= LONG_BLOCK ? take_block(c, body) : in->header <= MAX_HEADER ? TD_OK : TD_MALFORMED;
}

static td_status read_item(td_netconn *c, td_bytes *received, td_netconn_item *item) {
    input *in = &c->in;
    td_status status = in->has_mark ? TD_EMPTY : read_plain(in, received, item);
    if (status != TD_EMPTY || !in->has_mark) return status;
    item->is_packet = false;
    while (!next_write(in, item) && !item->is_packet) {
        if (!received) return in->frame.size > 0 && !in->frame_is_used ? TD_MALFORMED : TD_EMPTY;
        if (received->size == 0) return TD_EMPTY;
        /* The answer ends with the server's codecs. The client needs only the one that every server has. */
        if (!in->has_answer) *received = td_after(*received, 1);
        in->has_answer = true;
        status = read_frame(c, received, item);
        if (status != TD_OK) return status;
    }
    return TD_OK;
}

td_status td_netconn_read(td_netconn *c, td_bytes *received, td_netconn_item *item) {
    td_status status = c->error != TD_OK ? c->error : read_item(c, received, item);
    if (status != TD_EMPTY) fail(c, status);
    return status;
}
