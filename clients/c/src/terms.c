#include "terms.h"

typedef struct peer_codec {
    td_bytes name, schema;
    bool streams;
} peer_codec;

typedef struct negotiation {
    td_env *env;
    td_terms *terms;
    const td_catalog *catalog;
    peer_codec codecs[TD_MAX_CODECS];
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
    n->codec_count = (size_t)td_read_number(reader, TD_MAX_CODECS);
    for (size_t i = 0; i < n->codec_count; i++) {
        n->codecs[i].name = td_take(reader, td_read_number(reader, TD_MAX_CODEC_NAME));
        n->codecs[i].schema = td_read_sized(reader);
    }
    n->usual = read_indexes(reader, n->codec_count);
    n->list_count = (size_t)td_read_number(reader, TD_MAX_LISTS);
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

static const td_own_codec *own_at(const negotiation *n, const td_own_list *list, size_t i) {
    return &TD_ITEMS(n->catalog->codecs, td_own_codec)[list->indexes[i]];
}

static const td_own_codec *find_ours(const negotiation *n, const td_own_list *list, td_bytes name) {
    for (size_t i = 0; i < list->count; i++) {
        if (td_equal(td_codec_name(own_at(n, list, i)->codec), name)) return own_at(n, list, i);
    }
    return NULL;
}

static uint32_t id_of(const td_crc *crc, const td_format *format) {
    td_bytes name = td_codec_name(format->codec);
    return td_crc_update(crc, td_crc_update(crc, 0, td_span(name.data, name.size + 1)), td_description_of(format->schema));
}

static td_status agree(negotiation *n, const td_own_codec *ours, const peer_codec *theirs, const td_format **result) {
    td_format format = {ours->codec, theirs->streams && ours->codec <= TD_CODEC_PROTOBUF, 0, ours->schema, NULL, n->terms->made};
    if (!td_equal(td_description_of(ours->schema), theirs->schema)) {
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
    const td_own_list *ours = td_own_list_of(n->catalog, stream);
    td_bytes theirs = peer_list_of(n, stream);
    td_bytes raw = td_codec_name(TD_CODEC_RAW);
    *format = &n->terms->raw;
    for (size_t i = 0; i < (out ? ours->count : theirs.size); i++) {
        td_bytes name = out ? td_codec_name(own_at(n, ours, i)->codec) : n->codecs[theirs.data[i]].name;
        if (td_equal(name, raw)) return TD_OK;
        const td_own_codec *own = find_ours(n, ours, name);
        const peer_codec *peer = find_theirs(n, theirs, name);
        if (own && peer) return agree(n, own, peer, format);
    }
    if (out ? find_theirs(n, theirs, raw) != NULL : find_ours(n, ours, raw) != NULL) return TD_OK;
    if (find_theirs(n, theirs, td_codec_name(TD_CODEC_FIELDS)) || find_theirs(n, theirs, td_codec_name(TD_CODEC_MASK))) {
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
    if (stream == TD_DEFAULT_LIST) n->terms->usual = formats;
    if (stream != TD_DEFAULT_LIST) td_append(&n->terms->special, td_span(&formats, sizeof formats));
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
    t->sends_keep_alives = t->version == 1 || !(n->options & TD_OFFERS_WATCHED);
    t->gets_keep_alives = t->version == 1 || !n->catalog->watched;
    t->short_frames = t->version > 1 && n->options & TD_OFFERS_SHORT_FRAMES;

    td_status status = TD_OK;
    for (size_t i = 0; i < TD_COUNT(n->catalog->lists, td_own_list) && status == TD_OK; i++) {
        status = choose_both(n, TD_ITEMS(n->catalog->lists, td_own_list)[i].stream);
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
