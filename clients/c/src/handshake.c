#include "handshake.h"

enum { MAX_HELLO_PIECES = 1024, HELLO_OVERHEAD = 32 };

/* Zero stands for none on the wire. */
static void draw_id(td_handshake *h) { h->unused = td_random_next(h->random) | (uint64_t)1 << 63; }

void td_handshake_init(td_handshake *h, td_env *env, const td_catalog *catalog, td_random *random) {
    td_zero(h, sizeof *h);
    h->env = env;
    h->catalog = catalog;
    h->random = random;
    h->pieces = td_assembly_of(env->heap, 0);
    draw_id(h);
}

void td_handshake_restart(td_handshake *h) {
    td_zero(&h->sending, sizeof h->sending);
    h->sent_at = 0;
    h->repeats = 0;
}

static void say_hello(td_handshake *h, uint64_t from, uint64_t echo) {
    size_t room = td_packet_size(h->env, td_fast_lane(h->env)) - HELLO_OVERHEAD;
    h->sending.from = from;
    h->sending.echo = echo;
    h->sending.index = 0;
    h->sending.count = (h->catalog->offer.size + room - 1) / room;
}

static void repeat(td_handshake *h, uint64_t from, uint64_t echo) {
    if (!td_due(h->env, h->sent_at + (TD_MAX_BACKOFF >> (3 - TD_MIN(h->repeats, 3))))) return;
    h->sent_at = h->env->now;
    h->repeats++;
    if (h->sending.index == h->sending.count) say_hello(h, from, echo);
}

void td_handshake_run_timers(td_handshake *h, const td_pairing *p) {
    if (!p) {
        repeat(h, h->unused, 0);
    } else if (!p->confirmed_at) {
        /* A server that has restarted meanwhile takes no echo of its old id, so every other hello has none. */
        repeat(h, p->out.from, td_pairing_is_silent(p) && h->repeats % 2 ? 0 : p->out.to);
    } else if (p->live && !td_due(h->env, td_pairing_doubt_at(p))) {
        h->repeats = 0;
    } else {
        repeat(h, p->out.from, 0);
    }
}

bool td_handshake_pack(td_handshake *h, td_packer *packer) {
    td_bytes offer = td_contents(&h->catalog->offer);
    for (; h->sending.index < h->sending.count; h->sending.index++) {
        /* The cuts depend on the count alone, so the pieces of repeated hellos fit together. */
        size_t start = offer.size * h->sending.index / h->sending.count;
        size_t size = offer.size * (h->sending.index + 1) / h->sending.count - start;
        uint8_t fields[24] = {'t', 'd', 'l', 't'};
        td_store(fields + 4, 8, h->sending.from);
        td_store(fields + 12, 8, h->sending.echo);
        size_t used = 20 + td_store_varint(fields + 20, h->sending.count);
        used += td_store_varint(fields + used, h->sending.index);
        if (td_room(packer) < 1 + td_varint_size(used + size) + used + size + 4) return false;

        uint8_t *message = packer->data + packer->size;
        message[0] = TD_HELLO;
        size_t length = 1 + td_store_varint(message + 1, used + size);
        td_copy(message + length, fields, used);
        td_copy(message + length + used, offer.data + start, size);
        length += used + size;
        td_store(message + length, 4, td_crc_update(&h->env->crc, 0, td_span(message, length)));
        packer->size += length + 4;
    }
    return true;
}

typedef struct hello {
    uint64_t from, echo;
    uint32_t count, index;
    td_bytes data;
} hello;

static bool parse_hello(td_bytes body, hello *m) {
    td_reader reader = td_reader_on(body);
    td_require(&reader, td_equal(td_take(&reader, 4), td_span("tdlt", 4)));
    m->from = td_read_fixed(&reader, 8);
    m->echo = td_read_fixed(&reader, 8);
    m->count = (uint32_t)td_read_number(&reader, MAX_HELLO_PIECES);
    m->index = (uint32_t)td_read_number(&reader, MAX_HELLO_PIECES);
    m->data = td_unread(&reader);
    return m->from != 0 && m->index < m->count && m->data.size > 0;
}

/* Adds a piece. The offer is acted on when it has just become whole, and after that once for each repeat of the hello. */
static td_status collect(td_handshake *h, const hello *m, bool *acts) {
    if (h->peer != m->from || h->pieces.count != m->count) {
        td_assembly_free(&h->pieces);
        h->pieces.count = m->count;
        h->peer = m->from;
    }
    bool is_repeat = td_assembly_has(&h->pieces, m->index);
    if (!is_repeat && h->pieces.bytes.size + m->data.size > TD_MAX_OFFER) {
        td_assembly_free(&h->pieces);
        return td_because(h->env, TD_MALFORMED, "the server's offer has more than 64 KiB");
    }
    if (!is_repeat && !td_assembly_add(&h->pieces, m->index, m->data)) return td_no_memory(h->env);
    *acts = td_assembly_is_complete(&h->pieces) && (!is_repeat || m->index == 0);
    return TD_OK;
}

static td_status open_pairing(td_handshake *h, td_pairing **opened) {
    td_env *env = h->env;
    td_buffer offer = td_buffer_on(env->heap);
    td_assembly_join(&h->pieces, &offer);
    td_assembly_free(&h->pieces);
    td_pairing *p = offer.failed ? NULL : (td_pairing *)td_alloc_zeroed(env->heap, sizeof *p);
    td_status status = p ? td_negotiate(&p->terms, env, h->catalog, td_contents(&offer)) : td_no_memory(env);
    td_buffer_free(&offer);
    if (!p) return status;
    p->env = env;
    p->control = td_buffer_on(env->heap);
    if (status != TD_OK && status != TD_INCOMPATIBLE) {
        td_pairing_free(p);
        return status;
    }
    p->out = td_seal_between(&env->crc, h->unused, h->peer);
    p->in = td_seal_between(&env->crc, h->peer, h->unused);
    p->heard_at = env->now;
    p->ping_due = true;
    h->sent_at = env->now;
    h->repeats = 1;
    say_hello(h, h->unused, h->peer);
    if (status == TD_OK) draw_id(h);
    *opened = p;
    return status;
}

td_status td_handshake_handle(td_handshake *h, const td_wire_message *message, td_pairing *current, td_pairing **opened) {
    td_env *env = h->env;
    const td_seal seal = {&env->crc, 0, 0, 0};
    hello m;
    if (!td_verify(&seal, message)) return td_because(env, TD_CHECKSUM, "a hello is damaged");
    if (!parse_hello(message->body, &m)) return td_because(env, TD_MALFORMED, "a hello cannot be read");
    uint64_t self = current ? current->out.from : h->unused;
    if (m.from == h->unused || m.from == self) return td_because(env, TD_NOT_TICKDELTA, "the server echoes what it is sent");
    if (current && m.from == current->out.to) {
        current->ping_due = true;
        return TD_OK;
    }
    if (m.echo != 0 && m.echo != h->unused && m.echo != self) {
        env->stats.dropped++;
        return TD_OK;
    }
    bool acts = false;
    td_status status = collect(h, &m, &acts);
    if (acts && m.echo == h->unused) return open_pairing(h, opened);
    if (acts) say_hello(h, h->unused, m.from);
    return status;
}
