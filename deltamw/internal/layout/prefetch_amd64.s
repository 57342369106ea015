//go:build !purego

#include "textflag.h"

// func Prefetch(b []byte)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVQ    b_base+0(FP), SI
	MOVQ    b_len+8(FP), CX
	MOVQ    $(64<<10), AX
	CMPQ    CX, AX
	CMOVQGT AX, CX
	ADDQ    SI, CX
	JMP     more

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI

more:
	CMPQ SI, CX
	JCS  line
	RET
