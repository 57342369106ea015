//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// mixer_portable.go says what these functions compute. Here a Row is one
// register. BX is the coder, DI the mixer and SI the contexts.

#define LANES(name, a, b, c, d) \
	DATA  name<>+0(SB)/8, $a  \
	DATA  name<>+8(SB)/8, $b  \
	DATA  name<>+16(SB)/8, $c \
	DATA  name<>+24(SB)/8, $d \
	GLOBL name<>(SB), RODATA|NOPTR, $32

#define EACH_LANE(name, v) LANES(name, (v*const_lanes), (v*const_lanes), (v*const_lanes), (v*const_lanes))

EACH_LANE(bias, const_voteBias)
EACH_LANE(fraction, 0x01FF)
EACH_LANE(certain, const_certain)
EACH_LANE(twiceCertain, 0x0FFE)
LANES(tops, 0x8000800080008000, 0x8000800080008000, 0x8000800080008000, 0x8000800080008000)
EACH_LANE(nibble, 0x000F)
EACH_LANE(tableIndex, 0x7870)
EACH_LANE(lastLane, 0x0F0E)
LANES(highBytes, 0x0707050503030101, 0x0F0F0D0D0B0B0909, 0x0707050503030101, 0x0F0F0D0D0B0B0909)
LANES(halvings, 0, 0x0102040810204080, 0, 0x0102040810204080)
LANES(symbols, 0x0003000200010000, 0x0007000600050004, 0x000B000A00090008, 0x000F000E000D000C)
LANES(evenShares, 0x2000180010000800, 0x4000380030002800, 0x6000580050004800, 0x8000780070006800)

// ROW puts in reg the offset in its bank of the row that byte i of SI selects.
#define ROW(i, rows, reg) \
	RORXQ $((64+8*i-5)%64), SI, reg \
	ANDL  $((rows-1)*32), reg

// BANK is the address of that row of a Mixer, and SHARED of a SharedMixer.
#define BANK(i, reg) (2048*i)(DI)(reg*1)
#define SHARED(reg) (DI)(reg*1)

// The SUM macros leave the sum of the votes, less the bias, in Y0.
#define SUM_BANKS \
	ROW(0, 64, R8)               \
	ROW(1, 64, R9)               \
	ROW(2, 64, R10)              \
	ROW(3, 64, R11)              \
	ROW(4, 64, R12)              \
	ROW(5, 64, R13)              \
	ROW(6, 64, R14)              \
	ROW(7, 64, R15)              \
	VMOVDQU BANK(0, R8), Y0      \
	VMOVDQU BANK(1, R9), Y1      \
	VMOVDQU BANK(2, R10), Y2     \
	VMOVDQU BANK(3, R11), Y3     \
	VPSUBW  bias<>(SB), Y0, Y0   \
	VPADDW  BANK(4, R12), Y0, Y0 \
	VPADDW  BANK(5, R13), Y1, Y1 \
	VPADDW  BANK(6, R14), Y2, Y2 \
	VPADDW  BANK(7, R15), Y3, Y3 \
	VPADDW  Y2, Y1, Y1           \
	VPADDW  Y3, Y0, Y0           \
	VPADDW  Y1, Y0, Y0

// SUM_FOUR takes a context from every stride-th byte of SI.
#define SUM_FOUR(stride, rows) \
	ROW(0, rows, R8)            \
	ROW(stride, rows, R9)       \
	ROW(2*stride, rows, R10)    \
	ROW(3*stride, rows, R11)    \
	VMOVDQU SHARED(R8), Y0      \
	VMOVDQU SHARED(R9), Y1      \
	VPSUBW  bias<>(SB), Y0, Y0  \
	VPADDW  SHARED(R10), Y1, Y1 \
	VPADDW  SHARED(R11), Y0, Y0 \
	VPADDW  Y1, Y0, Y0

#define SUM_SHARED SUM_FOUR(1, 256)
#define SUM_HASHED SUM_FOUR(2, (1<<const_HashedBits))

#define TEACH(row) \
	VPADDW  row, Y0, Y1 \
	VMOVDQU Y1, row

// TEACH_BANKS and TEACH_SHARED add the update in Y0 to the same rows.
#define TEACH_BANKS \
	TEACH(BANK(0, R8))  \
	TEACH(BANK(1, R9))  \
	TEACH(BANK(2, R10)) \
	TEACH(BANK(3, R11)) \
	TEACH(BANK(4, R12)) \
	TEACH(BANK(5, R13)) \
	TEACH(BANK(6, R14)) \
	TEACH(BANK(7, R15))

#define TEACH_SHARED \
	TEACH(SHARED(R8))  \
	TEACH(SHARED(R9))  \
	TEACH(SHARED(R10)) \
	TEACH(SHARED(R11))

// PREDICT turns the votes in Y0 into beliefs (shares less 2048) in Y1, and the
// running sums of the shares in Y2 and in the coder. Each half of Y0 gets the
// sum of its beliefs.
#define PREDICT(mixing) \
	VPABSW     Y0, Y3                         \
	VPSRLW     $1, Y3, Y1                     \
	VPSHUFB    highBytes<>(SB), Y1, Y1        \
	VPADDUSB   tableIndex<>(SB), Y1, Y1       \
	VMOVDQU    halvings<>(SB), Y2             \
	VPSHUFB    Y1, Y2, Y1                     \ // 0x8000, halved for each whole bit
	VPAND      fraction<>(SB), Y3, Y3         \
	VPSLLW     $2, Y3, Y3                     \
	VMOVDQU    twiceCertain<>(SB), Y2         \
	VPSUBW     Y3, Y2, Y3                     \
	VPMULHUW   Y3, Y1, Y1                     \ // the doubt
	VPXOR      certain<>(SB), Y1, Y1          \
	VPSIGNW    Y0, Y1, Y1                     \
	VPSLLDQ    $2, Y1, Y2                     \
	VPADDW     Y1, Y2, Y2                     \
	VPSLLDQ    $4, Y2, Y0                     \
	VPADDW     Y0, Y2, Y2                     \
	VPSLLDQ    $8, Y2, Y0                     \
	VPADDW     Y0, Y2, Y2                     \
	VPSHUFB    lastLane<>(SB), Y2, Y0         \
	VPADDW     evenShares<>(SB), Y2, Y2       \
	VPERM2I128 $0x08, Y0, Y0, Y3              \
	VPADDW     Y3, Y2, Y2                     \
	VMOVDQU    Y2, (mixing+mixing_sums+2)(BX)

// POINT spreads the decoder's point, as a part of 1<<16, over Y6.
#define POINT \
	MOVQ         Decoder_width(BX), CX \
	SHRQ         $16, CX               \
	MOVQ         Decoder_point(BX), AX \
	XORL         DX, DX                \
	DIVQ         CX                    \
	MOVL         $0xFFFF, CX           \
	CMPQ         AX, CX                \
	CMOVQHI      CX, AX                \
	VMOVD        AX, X6                \
	VPBROADCASTW X6, Y6

// FIND scales the point to the total of the shares. The symbol is the first
// whose sum lies above it: CX gets its number, and Y0 all bits in its lane.
#define FIND \
	VPERM2I128 $0x01, Y0, Y0, Y3  \
	VPXOR      tops<>(SB), Y0, Y0 \
	VPADDW     Y3, Y0, Y0         \
	VPMULHUW   Y6, Y0, Y0         \
	VPXOR      tops<>(SB), Y0, Y0 \
	VPXOR      tops<>(SB), Y2, Y2 \
	VPCMPGTW   Y0, Y2, Y3         \
	VPMOVMSKB  Y3, CX             \
	NOTL       CX                 \
	POPCNTL    CX, CX             \
	SHRL       $1, CX             \
	VPERM2I128 $0x08, Y3, Y3, Y0  \
	VPALIGNR   $14, Y0, Y3, Y0    \
	VPXOR      Y3, Y0, Y0

// UPDATE turns the symbol's lane in Y0 into the update, at the rate in Y4.
#define UPDATE(mixing) \
	VPSLLW       $5, Y4, Y4                                    \
	ADDW         $const_ditherStep, (mixing+mixing_dither)(BX) \
	VPBROADCASTW (mixing+mixing_dither)(BX), Y5                \
	VPAND        nibble<>(SB), Y5, Y5                          \
	VPAND        twiceCertain<>(SB), Y0, Y0                    \
	VPSUBW       certain<>(SB), Y0, Y0                         \
	VPSUBW       Y1, Y0, Y0                                    \
	VPSLLW       $3, Y0, Y0                                    \
	VPMULHW      Y4, Y0, Y0                                    \
	VPADDW       Y5, Y0, Y0                                    \
	VPSRAW       $4, Y0, Y0

// NARROW gives the width to the symbol in CX, and leaves its offset in R8.
#define NARROW(mixing, width) \
	VZEROUPPER                                   \
	MOVWLZX (mixing+mixing_sums+32)(BX), SI      \
	MOVWLZX (mixing+mixing_sums)(BX)(CX*2), AX   \
	MOVWLZX (mixing+mixing_sums+2)(BX)(CX*2), DI \
	SHLL    $16, AX                              \
	LEAL    -1(AX)(SI*1), AX                     \
	XORL    DX, DX                               \
	DIVL    SI                                   \
	MOVL    AX, R8                               \
	SHLL    $16, DI                              \
	LEAL    -1(DI)(SI*1), AX                     \
	XORL    DX, DX                               \
	DIVL    SI                                   \
	SUBL    R8, AX                               \
	MOVQ    width(BX), DX                        \
	SHRQ    $16, DX                              \
	IMULQ   DX, R8                               \
	IMULQ   DX, AX                               \
	MOVQ    AX, width(BX)

TEXT ·encodeMixed(SB), NOSPLIT, $0-32
	CMPB         ·vectors(SB), $0
	JEQ          portable
	MOVQ         e+0(FP), BX
	MOVQ         m+8(FP), DI
	MOVQ         contexts+16(FP), SI
	LEAQ         rate+24(FP), AX
	VPBROADCASTW (AX), Y4
	MOVL         symbol+28(FP), CX
	SUM_BANKS
	PREDICT(Encoder_mixing)
	VPBROADCASTW 4(AX), Y0
	VPCMPEQW     symbols<>(SB), Y0, Y0
	UPDATE(Encoder_mixing)
	VMOVDQU      Y0, (Encoder_mixing+mixing_update)(BX)
	TEACH_BANKS
	NARROW(Encoder_mixing, Encoder_width)
	ADDQ         R8, Encoder_low(BX)
	RET

portable:
	JMP ·encodeMixedPortable(SB)

TEXT ·decodeMixed(SB), NOSPLIT, $0-36
	CMPB         ·vectors(SB), $0
	JEQ          portable
	MOVQ         d+0(FP), BX
	MOVQ         m+8(FP), DI
	MOVQ         contexts+16(FP), SI
	LEAQ         rate+24(FP), AX
	VPBROADCASTW (AX), Y4
	POINT
	SUM_BANKS
	PREDICT(Decoder_mixing)
	FIND
	MOVL         CX, ret+32(FP)
	UPDATE(Decoder_mixing)
	TEACH_BANKS
	NARROW(Decoder_mixing, Decoder_width)
	SUBQ         R8, Decoder_point(BX)
	RET

portable:
	JMP ·decodeMixedPortable(SB)

TEXT ·encodeShared(SB), NOSPLIT, $0-32
	CMPB         ·vectors(SB), $0
	JEQ          portable
	MOVQ         e+0(FP), BX
	MOVQ         m+8(FP), DI
	MOVQ         contexts+16(FP), SI
	LEAQ         rate+24(FP), AX
	VPBROADCASTW (AX), Y4
	MOVL         symbol+28(FP), CX
	SUM_SHARED
	PREDICT(Encoder_mixing)
	VPBROADCASTW 4(AX), Y0
	VPCMPEQW     symbols<>(SB), Y0, Y0
	UPDATE(Encoder_mixing)
	VMOVDQU      Y0, (Encoder_mixing+mixing_update)(BX)
	TEACH_SHARED
	NARROW(Encoder_mixing, Encoder_width)
	ADDQ         R8, Encoder_low(BX)
	RET

portable:
	JMP ·encodeSharedPortable(SB)

TEXT ·decodeShared(SB), NOSPLIT, $0-36
	CMPB         ·vectors(SB), $0
	JEQ          portable
	MOVQ         d+0(FP), BX
	MOVQ         m+8(FP), DI
	MOVQ         contexts+16(FP), SI
	LEAQ         rate+24(FP), AX
	VPBROADCASTW (AX), Y4
	POINT
	SUM_SHARED
	PREDICT(Decoder_mixing)
	FIND
	MOVL         CX, ret+32(FP)
	UPDATE(Decoder_mixing)
	TEACH_SHARED
	NARROW(Decoder_mixing, Decoder_width)
	SUBQ         R8, Decoder_point(BX)
	RET

portable:
	JMP ·decodeSharedPortable(SB)

TEXT ·encodeHashed(SB), NOSPLIT, $0-32
	CMPB         ·vectors(SB), $0
	JEQ          portable
	MOVQ         e+0(FP), BX
	MOVQ         m+8(FP), DI
	MOVQ         contexts+16(FP), SI
	LEAQ         rate+24(FP), AX
	VPBROADCASTW (AX), Y4
	MOVL         symbol+28(FP), CX
	SUM_HASHED
	PREDICT(Encoder_mixing)
	VPBROADCASTW 4(AX), Y0
	VPCMPEQW     symbols<>(SB), Y0, Y0
	UPDATE(Encoder_mixing)
	VMOVDQU      Y0, (Encoder_mixing+mixing_update)(BX)
	TEACH_SHARED
	NARROW(Encoder_mixing, Encoder_width)
	ADDQ         R8, Encoder_low(BX)
	RET

portable:
	JMP ·encodeHashedPortable(SB)

TEXT ·decodeHashed(SB), NOSPLIT, $0-36
	CMPB         ·vectors(SB), $0
	JEQ          portable
	MOVQ         d+0(FP), BX
	MOVQ         m+8(FP), DI
	MOVQ         contexts+16(FP), SI
	LEAQ         rate+24(FP), AX
	VPBROADCASTW (AX), Y4
	POINT
	SUM_HASHED
	PREDICT(Decoder_mixing)
	FIND
	MOVL         CX, ret+32(FP)
	UPDATE(Decoder_mixing)
	TEACH_SHARED
	NARROW(Decoder_mixing, Decoder_width)
	SUBQ         R8, Decoder_point(BX)
	RET

portable:
	JMP ·decodeHashedPortable(SB)
