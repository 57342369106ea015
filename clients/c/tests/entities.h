/* Prints what generated code makes of states. The Go tests generate the headers, and number the games. */
#ifndef ENTITIES_H
#define ENTITIES_H

#include "tickdelta.h"

/* A line has the kind, the key and the indexes of the fields that differ. The game "nested" adds a line of values. */
void print_changes(int game, td_bytes earlier, td_bytes later);

/* Prints the blended entities of a frame of the game "nested". */
void print_blends(const td_frame *frame);

#endif
