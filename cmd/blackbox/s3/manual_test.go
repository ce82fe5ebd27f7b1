//go:build integration

package s3

import (
	"testing"

	"freshet/cmd/blackbox/script"
)

func testManual(t *testing.T, s *store) {
	script.PlayManual(t, "../../../docs", "s3", func(*testing.T) script.Outside {
		return script.Outside{Env: s.Env()}
	})
}
