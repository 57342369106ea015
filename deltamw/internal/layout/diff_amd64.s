//go:build !purego

#include "textflag.h"

// func diffWords(changed []uint64, old, now []byte)
TEXT ·diffWords(SB), NOSPLIT, $0-72
	MOVQ changed_base+0(FP), R8
	MOVQ old_base+24(FP), SI
	MOVQ old_len+32(FP), R9
	MOVQ now_base+48(FP), DI

	// Each word of the mask covers up to 256 bytes, and is built from the top down.
word:
	TESTQ   R9, R9
	JLE     done
	MOVQ    $256, CX
	CMPQ    R9, CX
	CMOVQLT R9, CX
	MOVQ    $-1, AX // a bit for each lane that is equal

single:
	TESTQ $15, CX
	JZ    four
	SUBQ  $4, CX
	MOVL  (SI)(CX*1), DX
	XORL  (DI)(CX*1), DX
	CMPL  DX, $1
	ADCQ  AX, AX
	JMP   single

four:
	SUBQ     $16, CX
	JLT      store
	MOVOU    (SI)(CX*1), X0
	MOVOU    (DI)(CX*1), X1
	PCMPEQL  X1, X0
	MOVMSKPS X0, DX
	SHLQ     $4, AX
	ORQ      DX, AX
	JMP      four

store:
	NOTQ AX
	MOVQ AX, (R8)
	ADDQ $8, R8
	ADDQ $256, SI
	ADDQ $256, DI
	SUBQ $256, R9
	JMP  word

done:
	RET
