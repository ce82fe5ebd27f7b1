package format

import "golang.org/x/sys/cpu"

func markBlocks(marks []uint64, data []byte) {
	if cpu.X86.HasAVX2 {
		markBlocksAVX2(marks, data[:64*len(marks)])
	} else {
		markBlocksPortably(marks, data)
	}
}

//go:noescape
func markBlocksAVX2(marks []uint64, data []byte)
