/* Exchanges hellos with an instance of the server, and opens a pairing with it. */
#ifndef TD_HANDSHAKE_H
#define TD_HANDSHAKE_H

#include "assembly.h"
#include "pairing.h"
#include "random.h"

/* An id serves one pairing, which opens only on a hello that echoes the unused id. So no late hello can replace a live one. */
typedef struct td_handshake {
    td_env *env;
    const td_catalog *catalog;
    td_random *random;
    uint64_t unused;
    struct {
        uint64_t from, echo;
        size_t index, count;
    } sending;
    td_time sent_at;
    unsigned repeats;
    uint64_t peer; /* The instance whose offer is being collected. */
    td_assembly pieces;
} td_handshake;

void td_handshake_init(td_handshake *h, td_env *env, const td_catalog *catalog, td_random *random);

/* Gives up the hello that is on its way out, and starts the repeats over. */
void td_handshake_restart(td_handshake *h);

/* Repeats the hello while there is no pairing, or one that is in doubt. p may be NULL. */
void td_handshake_run_timers(td_handshake *h, const td_pairing *p);

/* Adds as many pieces of the hello as fit, and reports whether none is left. */
bool td_handshake_pack(td_handshake *h, td_packer *packer);

/* Takes a hello, and sets *opened if that opens a pairing. After TD_INCOMPATIBLE that serves only to tell the server. */
td_status td_handshake_handle(td_handshake *h, const td_wire_message *message, td_pairing *current, td_pairing **opened);

#endif
