#include "textflag.h"

DATA marks<>+0(SB)/4, $0x22222222 // quote
DATA marks<>+4(SB)/4, $0x5c5c5c5c // backslash
DATA marks<>+8(SB)/4, $0x20202020 // space
GLOBL marks<>(SB), RODATA|NOPTR, $12

// MARK sets a bit of mask for each of 32 bytes that is not plain. Compared with
// sign, the bytes outside ASCII are below the space too.
#define MARK(offset, mask) \
	VMOVDQU   offset(SI)(AX*1), Y3 \
	VPCMPEQB  Y3, Y0, Y4           \
	VPCMPEQB  Y3, Y1, Y5           \
	VPCMPGTB  Y3, Y2, Y3           \
	VPOR      Y4, Y5, Y4           \
	VPOR      Y3, Y4, Y3           \
	VPMOVMSKB Y3, mask

// func skipPlainBlocks(data []byte, i int) int
TEXT ·skipPlainBlocks(SB), NOSPLIT, $0-40
	MOVQ         data_base+0(FP), SI
	MOVQ         data_len+8(FP), DX
	MOVQ         i+24(FP), AX
	SUBQ         $64, DX
	VPBROADCASTD marks<>+0(SB), Y0
	VPBROADCASTD marks<>+4(SB), Y1
	VPBROADCASTD marks<>+8(SB), Y2

block:
	CMPQ AX, DX
	JGT  done
	MARK(0, BX)
	MARK(32, CX)
	SHLQ $32, CX
	ORQ  CX, BX
	JNZ  found
	ADDQ $64, AX
	JMP  block

found:
	TZCNTQ BX, BX
	ADDQ   BX, AX

done:
	VZEROUPPER
	MOVQ AX, ret+32(FP)
	RET
