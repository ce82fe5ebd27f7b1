//go:build !linux

package durable

import "github.com/cockroachdb/pebble/v2/vfs"

// setDirect reports that writes go through the page cache.
func setDirect(vfs.File, bool) bool { return false }
