//go:build !purego

#include "textflag.h"

// compare.go has the portable form of each function, which says what it does.

// DIFFER sets a bit of AX for each byte of Y0 and Y1 that differs from the
// block in low and high. It overwrites DX.
#define DIFFER(low, high) \
	VPCMPEQB  low, Y0, Y2  \
	VPCMPEQB  high, Y1, Y3 \
	VPMOVMSKB Y2, AX       \
	VPMOVMSKB Y3, DX       \
	SHLQ      $32, DX      \
	ORQ       DX, AX       \
	NOTQ      AX

// WEIGH replaces the mask in reg by its weight. It overwrites CX and R15.
#define WEIGH(reg) \
	MOVWLZX reg, CX             \
	POPCNTL CX, CX              \
	POPCNTL reg, R15            \
	POPCNTQ reg, reg            \
	ADDQ    R15, reg            \
	LEAQ    (reg)(CX*2), reg

TEXT ·differAVX2(SB), NOSPLIT, $0-24
	MOVQ    a+0(FP), SI
	MOVQ    b+8(FP), DI
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	DIFFER((DI), 32(DI))
	VZEROUPPER
	MOVQ    AX, ret+16(FP)
	RET

TEXT ·scanAVX2(SB), NOSPLIT, $0-72
	MOVQ window+0(FP), SI
	MOVQ tracked+8(FP), R8
	MOVQ source+16(FP), BX
	MOVQ distance+24(FP), DI
	MOVQ end+32(FP), R9
	MOVQ dense+40(FP), R10
	MOVQ first+48(FP), R11
	ADDQ SI, DI
	MOVQ BX, CX
	SHRQ $3, CX
	ADDQ CX, R8

next:
	XORL    AX, AX
	CMPQ    BX, R9
	JGE     done
	VMOVDQU (SI)(BX*1), Y0
	VMOVDQU 32(SI)(BX*1), Y1
	DIFFER((DI)(BX*1), 32(DI)(BX*1))
	ANDQ    R11, AX
	MOVQ    (R8), DX
	NOTQ    DX
	TESTQ   AX, DX
	JNE     done
	POPCNTQ AX, DX
	CMPQ    DX, R10
	JGE     done
	MOVQ    $-1, R11
	ADDQ    $64, BX
	ADDQ    $8, R8
	JMP     next

done:
	VZEROUPPER
	MOVQ BX, at+56(FP)
	MOVQ AX, wrong+64(FP)
	RET

TEXT ·cheapestAVX2(SB), NOSPLIT, $0-88
	MOVQ    window+0(FP), SI
	MOVQ    tracked+8(FP), R8
	MOVQ    candidates_base+16(FP), DI
	MOVQ    candidates_len+24(FP), R9
	MOVQ    pos+48(FP), R10
	MOVQ    bound+56(FP), R11
	MOVQ    $-1, R12
	VMOVDQU (SI)(R10*1), Y0
	VMOVDQU 32(SI)(R10*1), Y1

next:
	DECQ    R9
	JLT     done
	MOVLQSX (DI), BX
	ADDQ    $8, DI
	ADDQ    origin+40(FP), BX
	CMPQ    BX, R10
	JCC     next
	DIFFER((SI)(BX*1), 32(SI)(BX*1))
	ANDQ    inside+64(FP), AX

	// Most candidates lose on their differences alone.
	MOVQ    AX, R14
	WEIGH(R14)
	MOVLQSX -4(DI), CX
	LEAQ    (R14)(R14*4), R14
	ADDQ    CX, R14
	CMPQ    R14, R11
	JGE     next

	// DX gets the differences without a track, and R13 those that start a run.
	MOVQ BX, DX
	SHRQ $3, DX
	MOVQ (R8)(DX*1), DX
	MOVL BX, CX
	ANDL $7, CX
	SHRQ CX, DX
	NOTQ DX
	ANDQ AX, DX
	LEAQ (AX)(AX*1), R13
	NOTQ R13
	ANDQ DX, R13

	WEIGH(DX)
	WEIGH(R13)
	LEAQ    (DX)(DX*2), DX
	LEAQ    (R14)(R13*8), AX
	ADDQ    DX, AX
	CMPQ    AX, R11
	CMOVQLT AX, R11
	CMOVQLT BX, R12
	JMP     next

done:
	VZEROUPPER
	MOVQ R12, source+72(FP)
	MOVQ R11, cost+80(FP)
	RET
