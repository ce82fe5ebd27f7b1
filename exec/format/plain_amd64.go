package format

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2

// skipPlain returns the first index from i on of a quote, a backslash, a control
// character or a byte outside ASCII, or else len(data).
func skipPlain(data []byte, i int) int {
	if hasAVX2 {
		if i = skipPlainBlocks(data, i); i+64 <= len(data) {
			return i
		}
	}
	return skipPlainWords(data, i)
}

// skipPlainBlocks is skipPlain, but gives up where fewer than 64 bytes are left.
//
//go:noescape
func skipPlainBlocks(data []byte, i int) int
