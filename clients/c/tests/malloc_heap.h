#ifndef TD_MALLOC_HEAP_H
#define TD_MALLOC_HEAP_H

#include "../src/heap.h"

/* Unless it is negative, this many allocations succeed and the next one fails. */
extern long allocations_until_failure;

/* Frees all that the heap in this block holds. */
void free_all(void *memory);

#endif
