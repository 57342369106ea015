//go:build !purego

#include "textflag.h"

// TOPS gathers the top bit of each byte of low and high in AX. It overwrites BX.
#define TOPS(low, high) \
	PMOVMSKB low, AX  \
	PMOVMSKB high, BX \
	SHLL     $16, BX  \
	ORL      BX, AX

TEXT ·compareSpans(SB), NOSPLIT, $0-36
	MOVQ    values+0(FP), SI
	MOVQ    sources+8(FP), DI
	MOVOU   (SI), X0
	MOVOU   16(SI), X1
	MOVOU   (DI), X2
	MOVOU   16(DI), X3
	PCMPEQB X2, X0
	PCMPEQB X3, X1
	TOPS(X0, X1)
	NOTL    AX
	MOVL    AX, wrong+24(FP)

	MOVQ  marks+16(FP), SI
	MOVOU (SI), X0
	MOVOU 16(SI), X1
	TOPS(X0, X1)
	MOVL  AX, hot+28(FP)

	// A separator has all bits set.
	PCMPEQB X2, X2
	PCMPEQB X2, X0
	PCMPEQB X2, X1
	TOPS(X0, X1)
	MOVL    AX, separators+32(FP)
	RET
