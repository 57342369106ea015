#include "terms.h"

enum { MAX_CODECS = 255, MAX_LISTS = 1024, MAX_NAME = 64, WATCHED = 1, SHORT_FRAMES = 2, DEFAULT_LIST = -1 };

static const struct {
    const char *name;
    unsigned bit;
    td_decoder *decode;
} known[TD_CODECS] = {
    {"learned", TD_LEARNED, td_decode_learned},
    {"protobuf", TD_PROTOBUF, td_decode_protobuf},
    {"fields2", TD_FIELDS, td_decode_fields2},
    {"fields", TD_FIELDS, td_decode_fields},
    {"mask", TD_MASK, td_decode_mask},
    {"vcdiff", TD_VCDIFF, td_decode_vcdiff},
    {"raw", TD_RAW, td_decode_raw},
};

typedef struct own_codec {
    enum td_codec codec;
    const td_schema *schema;
} own_codec;

/* The first is the default list. */
typedef struct own_list {
    int stream;
    const td_schema *schema;
    uint8_t count, indexes[TD_CODECS];
} own_list;

static td_bytes name_of(enum td_codec codec) { return td_text(known[codec].name, MAX_NAME); }

static td_bytes description_of(const td_schema *schema) { return schema ? td_contents(&schema->description) : td_span(NULL, 0); }

td_decoder *td_decoder_of(const td_format *format) { return known[format->codec].decode; }

bool td_same_format(const td_format *a, const td_format *b) {
    return a == b || (a->codec == b->codec && a->id == b->id && td_equal(description_of(a->schema), description_of(b->schema)));
}

static td_status add_schema(td_catalog *c, td_env *env, td_bytes canonical, const td_schema **schema) {
    td_schema *parsed = NULL;
    td_status status = td_schema_parse(env->heap, canonical, &parsed);
    if (status == TD_MEMORY) return td_no_memory(env);
    if (status != TD_OK) return td_because(env, status, "a schema is not canonical bytes");
    for (size_t i = 0; i < TD_COUNT(c->schemas, td_schema *); i++) {
        *schema = TD_ITEMS(c->schemas, td_schema *)[i];
        if (!td_equal(description_of(*schema), description_of(parsed))) continue;
        td_schema_free(parsed);
        return TD_OK;
    }
    *schema = parsed;
    td_append(&c->schemas, td_span(&parsed, sizeof parsed));
    return c->schemas.failed ? td_no_memory(env) : TD_OK;
}

static size_t index_of(td_catalog *c, own_codec wanted) {
    size_t count = TD_COUNT(c->codecs, own_codec);
    for (size_t i = 0; i < count; i++) {
        const own_codec *each = &TD_ITEMS(c->codecs, own_codec)[i];
        if (each->codec == wanted.codec && each->schema == wanted.schema) return i;
    }
    td_append(&c->codecs, td_span(&wanted, sizeof wanted));
    return count;
}

static td_status add_list(td_catalog *c, td_env *env, int stream, unsigned codecs, const td_schema *schema) {
    const unsigned structured = TD_FIELDS | TD_MASK;
    if (codecs >= 2 * TD_RAW) return td_because(env, TD_CONFIG, "codecs has an unknown bit");
    if (codecs & structured && !schema) return td_because(env, TD_CONFIG, "TD_FIELDS and TD_MASK need a schema");
    if (codecs == 0) codecs = TD_LEARNED | TD_PROTOBUF | TD_VCDIFF | (schema ? structured : 0);
    own_list list = {stream, schema, 0, {0}};
    for (int codec = 0; codec < TD_CODECS; codec++) {
        if (!(codecs & known[codec].bit)) continue;
        size_t index = index_of(c, (own_codec){(enum td_codec)codec, known[codec].bit & structured ? schema : NULL});
        if (index >= MAX_CODECS) return td_because(env, TD_CONFIG, "there are too many schemas");
        list.indexes[list.count] = (uint8_t)index;
        list.count++;
    }
    td_append(&c->lists, td_span(&list, sizeof list));
    return c->lists.failed || c->codecs.failed ? td_no_memory(env) : TD_OK;
}

static const own_list *own_list_of(const td_catalog *c, int stream) {
    const own_list *lists = TD_ITEMS(c->lists, own_list);
    for (size_t i = 1; i < TD_COUNT(c->lists, own_list); i++) {
        if (lists[i].stream == stream) return &lists[i];
    }
    return lists;
}

static void write_offer(td_catalog *c, const td_env *env, bool short_frames) {
    const td_limits *l = &env->limits;
    const own_codec *codecs = TD_ITEMS(c->codecs, own_codec);
    size_t count = TD_COUNT(c->codecs, own_codec);
    const uint64_t numbers[] = {1, c->version, l->incoming, l->streams, l->pending_records, l->queue_bytes, env->memory, count};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) td_append_varint(&c->offer, numbers[i]);
    for (size_t i = 0; i < count; i++) {
        td_append_sized(&c->offer, name_of(codecs[i].codec));
        td_append_sized(&c->offer, description_of(codecs[i].schema));
    }
    for (size_t i = 0; i < TD_COUNT(c->lists, own_list); i++) {
        const own_list *list = &TD_ITEMS(c->lists, own_list)[i];
        if (i > 0) td_append_varint(&c->offer, (uint64_t)list->stream);
        td_append_sized(&c->offer, td_span(list->indexes, list->count));
        if (i == 0) td_append_varint(&c->offer, TD_COUNT(c->lists, own_list) - 1);
    }
    if (c->version < 2) return;
    td_append_varint(&c->offer, (c->watched ? WATCHED : 0u) | (short_frames ? SHORT_FRAMES : 0u));
    for (size_t i = 0; i < count; i++) td_append_varint(&c->offer, codecs[i].codec <= TD_CODEC_PROTOBUF);
}

td_status td_catalog_init(td_catalog *c, td_env *env, const td_config *config) {
    td_buffer empty = td_buffer_on(env->heap);
    *c = (td_catalog){empty, empty, empty, empty, config->max_version == 1 ? 1 : 2, config->watched && !config->session};
    const td_schema *usual = NULL;
    td_status status = config->schema.size ? add_schema(c, env, config->schema, &usual) : TD_OK;
    if (status == TD_OK) status = add_list(c, env, DEFAULT_LIST, config->codecs, usual);
    if (config->stream_count > MAX_LISTS) return td_because(env, TD_CONFIG, "there are more than 1,024 stream configs");
    for (size_t i = 0; i < config->stream_count && status == TD_OK; i++) {
        const td_stream_config *stream = &config->streams[i];
        const td_schema *schema = usual;
        for (size_t j = 0; j < i; j++) {
            if (config->streams[j].stream == stream->stream) return td_because(env, TD_CONFIG, "a stream has two configs");
        }
        if (stream->codecs == 0 && stream->schema.size == 0) continue;
        if (stream->schema.size) status = add_schema(c, env, stream->schema, &schema);
        if (status == TD_OK) status = add_list(c, env, stream->stream, stream->codecs ? stream->codecs : config->codecs, schema);
    }
    if (status != TD_OK) return status;
    write_offer(c, env, config->short_frames);
    if (c->offer.size > TD_MAX_OFFER)
        return td_because(env, TD_CONFIG, "the schemas take more than 64 KiB of the handshake; list fewer codecs");
    return c->offer.failed ? td_no_memory(env) : TD_OK;
}

/* ---- The peer's offer ---- */

typedef struct peer_codec {
    td_bytes name, schema;
    bool streams;
} peer_codec;

typedef struct negotiation {
    td_env *env;
    td_terms *terms;
    const td_catalog *catalog;
    peer_codec codecs[MAX_CODECS];
    size_t codec_count, list_count;
    td_bytes usual;
    td_reader lists;
    uint64_t options;
} negotiation;

static td_bytes read_indexes(td_reader *reader, size_t codecs) {
    td_bytes list = td_take(reader, td_read_number(reader, codecs));
    for (size_t i = 0; i < list.size; i++) td_require(reader, list.data[i] < codecs);
    return list;
}

static bool read_offer(negotiation *n, td_reader *reader, bool has_options) {
    td_terms *t = n->terms;
    uint32_t *limits[] = {&t->peer_snapshot, &t->streams, &t->records, &t->peer_queue, &t->memory};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        *limits[i] = (uint32_t)td_read_number(reader, INT32_MAX);
        td_require(reader, *limits[i] != 0);
    }
    n->codec_count = (size_t)td_read_number(reader, MAX_CODECS);
    for (size_t i = 0; i < n->codec_count; i++) {
        n->codecs[i].name = td_take(reader, td_read_number(reader, MAX_NAME));
        n->codecs[i].schema = td_read_sized(reader);
    }
    n->usual = read_indexes(reader, n->codec_count);
    n->list_count = (size_t)td_read_number(reader, MAX_LISTS);
    n->lists = *reader;
    for (size_t i = 0; i < n->list_count; i++) {
        td_read_stream(reader);
        read_indexes(reader, n->codec_count);
    }
    if (has_options) n->options = td_read_counter(reader);
    for (size_t i = 0; i < n->codec_count && has_options; i++) n->codecs[i].streams = td_read_counter(reader) & 1;
    return !reader->failed;
}

static td_bytes peer_list_of(const negotiation *n, int stream) {
    td_reader lists = n->lists;
    for (size_t i = 0; i < n->list_count; i++) {
        uint16_t id = td_read_stream(&lists);
        td_bytes list = td_read_sized(&lists);
        if (id == stream) return list;
    }
    return n->usual;
}

static const peer_codec *find_theirs(const negotiation *n, td_bytes list, td_bytes name) {
    for (size_t i = 0; i < list.size; i++) {
        if (td_equal(n->codecs[list.data[i]].name, name)) return &n->codecs[list.data[i]];
    }
    return NULL;
}

static const own_codec *own_at(const negotiation *n, const own_list *list, size_t i) {
    return &TD_ITEMS(n->catalog->codecs, own_codec)[list->indexes[i]];
}

static const own_codec *find_ours(const negotiation *n, const own_list *list, td_bytes name) {
    for (size_t i = 0; i < list->count; i++) {
        if (td_equal(name_of(own_at(n, list, i)->codec), name)) return own_at(n, list, i);
    }
    return NULL;
}

static uint32_t id_of(const td_crc *crc, const td_format *format) {
    td_bytes name = name_of(format->codec);
    return td_crc_update(crc, td_crc_update(crc, 0, td_span(name.data, name.size + 1)), description_of(format->schema));
}

static td_status agree(negotiation *n, const own_codec *ours, const peer_codec *theirs, const td_format **result) {
    td_format format = {ours->codec, theirs->streams && ours->codec <= TD_CODEC_PROTOBUF, 0, ours->schema, NULL, n->terms->made};
    if (!td_equal(description_of(ours->schema), theirs->schema)) {
        td_status status = ours->schema ? td_schema_agree(ours->schema, theirs->schema, &format.part) : TD_INCOMPATIBLE;
        if (status == TD_MEMORY) return td_no_memory(n->env);
        if (status != TD_OK) return td_because(n->env, status, "the schemas differ by more than appended fields and types");
        if (format.part) format.schema = format.part;
    }
    format.id = id_of(&n->env->crc, &format);
    for (*result = n->terms->made; *result; *result = (*result)->made_before) {
        const td_format *earlier = *result;
        const td_schema *local = earlier->part ? earlier->part->whole : earlier->schema;
        if (local != ours->schema || earlier->streams != format.streams || !td_same_format(earlier, &format)) continue;
        td_schema_free(format.part);
        return TD_OK;
    }
    td_format *made = (td_format *)td_alloc(n->env->heap, sizeof *made);
    if (!made) {
        td_schema_free(format.part);
        return td_no_memory(n->env);
    }
    *made = format;
    n->terms->made = made;
    *result = made;
    return TD_OK;
}

/* A sender takes its first codec that the receiver lists. Every receiver takes raw, and may ask for it. */
static td_status choose(negotiation *n, int stream, bool out, const td_format **format) {
    const own_list *ours = own_list_of(n->catalog, stream);
    td_bytes theirs = peer_list_of(n, stream);
    td_bytes raw = name_of(TD_CODEC_RAW);
    *format = &n->terms->raw;
    for (size_t i = 0; i < (out ? ours->count : theirs.size); i++) {
        td_bytes name = out ? name_of(own_at(n, ours, i)->codec) : n->codecs[theirs.data[i]].name;
        if (td_equal(name, raw)) return TD_OK;
        const own_codec *own = find_ours(n, ours, name);
        const peer_codec *peer = find_theirs(n, theirs, name);
        if (own && peer) return agree(n, own, peer, format);
    }
    if (out ? find_theirs(n, theirs, raw) != NULL : find_ours(n, ours, raw) != NULL) return TD_OK;
    if (find_theirs(n, theirs, name_of(TD_CODEC_FIELDS)) || find_theirs(n, theirs, name_of(TD_CODEC_MASK))) {
        return td_because(n->env, TD_INCOMPATIBLE,
                          "the ends share no codec for a stream; the server's needs a schema in the config");
    }
    return td_because(n->env, TD_INCOMPATIBLE, "the ends share no codec for a stream");
}

static td_status choose_both(negotiation *n, int stream) {
    td_formats formats = {NULL, NULL, (uint16_t)stream};
    td_status status = choose(n, stream, true, &formats.out);
    if (status == TD_OK) status = choose(n, stream, false, &formats.in);
    if (status != TD_OK) return status;
    if (stream == DEFAULT_LIST) n->terms->usual = formats;
    if (stream != DEFAULT_LIST) td_append(&n->terms->special, td_span(&formats, sizeof formats));
    return n->terms->special.failed ? td_no_memory(n->env) : TD_OK;
}

static td_status negotiate(negotiation *n, td_bytes offer) {
    td_terms *t = n->terms;
    td_reader reader = td_reader_on(offer);
    uint64_t oldest = td_read_number(&reader, INT32_MAX);
    uint64_t newest = td_read_number(&reader, INT32_MAX);
    t->version = (unsigned)TD_MIN(newest, n->catalog->version);
    if (!reader.failed && t->version < TD_MAX(oldest, 1))
        return td_because(n->env, TD_INCOMPATIBLE, "the ends share no wire version");
    if (!read_offer(n, &reader, newest >= 2)) return td_because(n->env, TD_MALFORMED, "the server's offer cannot be read");
    t->streams = TD_MIN(t->streams, n->env->limits.streams);
    t->records = TD_MIN(t->records, n->env->limits.pending_records);
    t->memory = TD_MIN(t->memory, n->env->memory);
    t->sends_keep_alives = t->version == 1 || !(n->options & WATCHED);
    t->gets_keep_alives = t->version == 1 || !n->catalog->watched;
    t->short_frames = t->version > 1 && n->options & SHORT_FRAMES;

    td_status status = TD_OK;
    for (size_t i = 0; i < TD_COUNT(n->catalog->lists, own_list) && status == TD_OK; i++) {
        status = choose_both(n, TD_ITEMS(n->catalog->lists, own_list)[i].stream);
    }
    td_reader lists = n->lists;
    for (size_t i = 0; i < n->list_count && status == TD_OK; i++) {
        status = choose_both(n, td_read_stream(&lists));
        td_read_sized(&lists);
    }
    return status;
}

td_status td_negotiate(td_terms *terms, td_env *env, const td_catalog *catalog, td_bytes offer) {
    td_zero(terms, sizeof *terms);
    terms->special = td_buffer_on(env->heap);
    terms->raw.codec = TD_CODEC_RAW;
    terms->raw.id = id_of(&env->crc, &terms->raw);
    negotiation *n = (negotiation *)td_alloc_zeroed(env->heap, sizeof *n);
    if (!n) return td_no_memory(env);
    n->env = env;
    n->terms = terms;
    n->catalog = catalog;
    td_status status = negotiate(n, offer);
    td_free(env->heap, n);
    return status;
}

void td_terms_free(td_terms *terms) {
    while (terms->made) {
        td_format *format = terms->made;
        terms->made = format->made_before;
        td_schema_free(format->part);
        td_free(terms->special.heap, format);
    }
    td_buffer_free(&terms->special);
}

td_formats td_formats_of(const td_terms *terms, uint16_t stream) {
    const td_formats *special = TD_ITEMS(terms->special, td_formats);
    for (size_t i = 0; i < TD_COUNT(terms->special, td_formats); i++) {
        if (special[i].stream == stream) return special[i];
    }
    return terms->usual;
}
