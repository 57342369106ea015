/* A decoder of plain RFC 3284, which is all that a tickdelta sender writes: the default code table, and no extensions. */
#include "codec.h"

enum { NONE, ADD, RUN, COPY };
enum { FROM_SOURCE = 1, FROM_TARGET = 2, NEAR_SLOTS = 4, SAME_SLOTS = 3 * 256 };

typedef struct instruction {
    unsigned operation, size, mode;
} instruction;

typedef struct window {
    td_reader data, instructions, addresses;
    td_buffer *out;
    /* The segment lies in the source, or in out if that is null. */
    const uint8_t *source;
    size_t segment_start, segment_size;
    size_t start, size;
    uint32_t near_cache[NEAR_SLOTS], same_cache[SAME_SLOTS];
    unsigned copies;
} window;

static size_t read_integer(td_reader *reader) {
    uint64_t value = 0;
    uint64_t digit;
    do {
        digit = td_read_fixed(reader, 1);
        value = value << 7 | (digit & 0x7f);
        td_require(reader, value <= INT32_MAX);
    } while (digit >= 0x80 && !reader->failed);
    return reader->failed ? 0 : (size_t)value;
}

/* The default code table of section 5.6. */
static void look_up(unsigned code, instruction pair[2]) {
    pair[1] = (instruction){NONE, 0, 0};
    if (code < 19) {
        pair[0] = (instruction){code ? ADD : RUN, code ? code - 1 : 0, 0};
    } else if (code < 163) {
        unsigned size = (code - 19) % 16;
        pair[0] = (instruction){COPY, size ? size + 3 : 0, (code - 19) / 16};
    } else if (code < 235) {
        pair[0] = (instruction){ADD, (code - 163) % 12 / 3 + 1, 0};
        pair[1] = (instruction){COPY, (code - 163) % 3 + 4, (code - 163) / 12};
    } else if (code < 247) {
        pair[0] = (instruction){ADD, (code - 235) % 4 + 1, 0};
        pair[1] = (instruction){COPY, 4, (code - 235) / 4 + 6};
    } else {
        pair[0] = (instruction){COPY, 4, code - 247};
        pair[1] = (instruction){ADD, 1, 0};
    }
}

static size_t read_address(window *w, unsigned mode, size_t here) {
    uint64_t address;
    if (mode >= 2 + NEAR_SLOTS) {
        address = w->same_cache[256 * (mode - 2 - NEAR_SLOTS) + td_read_fixed(&w->addresses, 1)];
    } else {
        address = read_integer(&w->addresses);
        if (mode == 1) address = here - address;
        if (mode >= 2) address += w->near_cache[mode - 2];
    }
    td_require(&w->addresses, address < here);
    w->near_cache[w->copies % NEAR_SLOTS] = (uint32_t)address;
    w->same_cache[address % SAME_SLOTS] = (uint32_t)address;
    w->copies++;
    return (size_t)address;
}

static void copy(window *w, uint8_t *to, size_t address, size_t size) {
    const uint8_t *segment = (w->source ? w->source : w->out->data) + w->segment_start;
    size_t done = address < w->segment_size ? TD_MIN(size, w->segment_size - address) : 0;
    if (done > 0) td_copy(to, segment + address, done);
    for (; done < size; done++) to[done] = w->out->data[w->start + (address + done - w->segment_size)];
}

static bool execute(window *w, instruction next) {
    if (next.operation == NONE) return true;
    size_t size = next.size ? next.size : read_integer(&w->instructions);
    size_t made = w->out->size - w->start;
    if (w->instructions.failed || size > w->size - made) return false;
    td_bytes data = td_take(&w->data, next.operation == ADD ? size : next.operation == RUN);
    size_t address = next.operation == COPY ? read_address(w, next.mode, w->segment_size + made) : 0;
    if (w->data.failed || w->addresses.failed) return false;
    uint8_t *to = (uint8_t *)td_push(w->out, size);
    if (!to) return false;
    if (next.operation == ADD) td_copy(to, data.data, size);
    if (next.operation == RUN) TD_MEMSET(to, data.data[0], size);
    if (next.operation == COPY) copy(w, to, address, size);
    return true;
}

static td_status decode_window(td_reader *file, const td_delta *delta, td_buffer *out) {
    window w;
    td_zero(&w, sizeof w);
    w.out = out;
    w.start = out->size;
    uint64_t indicator = td_read_fixed(file, 1);
    td_require(file, indicator <= FROM_TARGET);
    if (indicator != 0) {
        size_t available = indicator == FROM_SOURCE ? delta->base.size : out->size;
        w.source = indicator == FROM_SOURCE ? delta->base.data : NULL;
        w.segment_size = read_integer(file);
        w.segment_start = read_integer(file);
        td_require(file, w.segment_start <= available && w.segment_size <= available - w.segment_start);
    }
    td_reader body = td_reader_on(td_take(file, read_integer(file)));
    w.size = read_integer(&body);
    td_require(&body, td_read_fixed(&body, 1) == 0);
    size_t sizes[3];
    for (size_t i = 0; i < 3; i++) sizes[i] = read_integer(&body);
    w.data = td_reader_on(td_take(&body, sizes[0]));
    w.instructions = td_reader_on(td_take(&body, sizes[1]));
    w.addresses = td_reader_on(td_take(&body, sizes[2]));
    if (body.failed || body.left > 0) return TD_MALFORMED;
    if (w.size > delta->limit - out->size) return TD_TOO_LARGE;

    while (w.instructions.left > 0) {
        instruction pair[2];
        look_up((unsigned)td_read_fixed(&w.instructions, 1), pair);
        if (!execute(&w, pair[0]) || !execute(&w, pair[1])) return out->failed ? TD_MEMORY : TD_MALFORMED;
    }
    return out->size - w.start == w.size && w.data.left == 0 && w.addresses.left == 0 ? TD_OK : TD_MALFORMED;
}

td_status td_decode_vcdiff(const td_delta *delta, td_buffer *out, td_memo **memo) {
    td_reader file = td_reader_on(delta->payload);
    (void)memo;
    if (td_read_fixed(&file, 5) != 0xc4c3d6) return TD_MALFORMED;
    td_status status;
    do {
        status = decode_window(&file, delta, out);
    } while (status == TD_OK && file.left > 0);
    return status;
}
