/* What this end's offer and the peer's agree on. Each end works that out alone, with the same result. */
#ifndef TD_TERMS_H
#define TD_TERMS_H

#include "catalog.h"

typedef struct td_formats {
    const td_format *out, *in;
    uint16_t stream;
} td_formats;

typedef struct td_terms {
    unsigned version;
    uint32_t streams, records, memory; /* The smaller of the two ends' limits. */
    uint32_t peer_snapshot, peer_queue;
    bool sends_keep_alives, gets_keep_alives, short_frames;
    td_formats usual;
    td_buffer special;
    td_format raw, *made;
} td_terms;

/* Returns TD_MALFORMED for an offer that cannot be read, and TD_INCOMPATIBLE. The terms need freeing in any case. */
td_status td_negotiate(td_terms *terms, td_env *env, const td_catalog *catalog, td_bytes offer);
void td_terms_free(td_terms *terms);
td_formats td_formats_of(const td_terms *terms, uint16_t stream);

#endif
