#include "textflag.h"

DATA bytes<>+0(SB)/4, $0x22222222 // quote
DATA bytes<>+4(SB)/4, $0x5c5c5c5c // backslash
DATA bytes<>+8(SB)/4, $0x20202020 // space
GLOBL bytes<>(SB), RODATA|NOPTR, $12

// MARK stores a bit for each of 32 bytes. Compared with sign, the bytes outside
// ASCII are below the space too.
#define MARK(from, to) \
	VMOVDQU   from(SI), Y3 \
	VPCMPEQB  Y3, Y0, Y4   \
	VPCMPEQB  Y3, Y1, Y5   \
	VPCMPGTB  Y3, Y2, Y3   \
	VPOR      Y4, Y5, Y4   \
	VPOR      Y3, Y4, Y3   \
	VPMOVMSKB Y3, AX       \
	MOVL      AX, to(DI)

// func markBlocksAVX2(marks []uint64, data []byte)
TEXT ·markBlocksAVX2(SB), NOSPLIT, $0-48
	MOVQ         marks_base+0(FP), DI
	MOVQ         marks_len+8(FP), CX
	MOVQ         data_base+24(FP), SI
	VPBROADCASTD bytes<>+0(SB), Y0
	VPBROADCASTD bytes<>+4(SB), Y1
	VPBROADCASTD bytes<>+8(SB), Y2
	TESTQ        CX, CX
	JZ           done

block:
	MARK(0, 0)
	MARK(32, 4)
	ADDQ $64, SI
	ADDQ $8, DI
	DECQ CX
	JNZ  block

done:
	VZEROUPPER
	RET
