//go:build !amd64

package format

// skipPlain returns the first index from i on of a quote, a backslash, a control
// character or a byte outside ASCII, or else len(data).
func skipPlain(data []byte, i int) int { return skipPlainWords(data, i) }
