//go:build !purego

#include "textflag.h"

// EQUAL16 sets a bit of out for each equal byte of the 16 at offset.
#define EQUAL16(offset, out) \
	MOVOU    offset(SI), X0 \
	MOVOU    offset(DI), X1 \
	PCMPEQB  X1, X0         \
	PMOVMSKB X0, out

// func differ(a, b *[block]byte) uint64
TEXT ·differ(SB), NOSPLIT, $0-24
	MOVQ a+0(FP), SI
	MOVQ b+8(FP), DI
	EQUAL16(0, AX)
	EQUAL16(16, BX)
	EQUAL16(32, CX)
	EQUAL16(48, DX)
	SHLQ $16, BX
	SHLQ $32, CX
	SHLQ $48, DX
	ORQ  BX, AX
	ORQ  DX, CX
	ORQ  CX, AX
	NOTQ AX
	MOVQ AX, ret+16(FP)
	RET
