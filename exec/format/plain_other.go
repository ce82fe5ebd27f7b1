//go:build !amd64

package format

func markBlocks(marks []uint64, data []byte) { markBlocksPortably(marks, data) }
