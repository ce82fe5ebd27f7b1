package vault_test

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault/vaulttest"
)

func TestSmallCheckpointsUploadLittle(t *testing.T) {
	const entries = 10_000
	p := openParcel(t.Context(), t, openSite(t, vfs.NewMem(), vaulttest.NewBucket(), 64<<20), backup.Image{})
	defer func() { ok(t, p.Close()) }()
	p.fill(0, entries)
	var uploaded int64
	known := map[string]bool{}
	for epoch := 1; epoch <= 20; epoch++ {
		for _, f := range p.save(uint64(epoch)).Image.Files {
			if !known[f.Name] {
				known[f.Name], uploaded = true, uploaded+f.Size
			}
		}
		p.fill(epoch, epoch+1)
		p.fill(entries-epoch, entries-epoch+1)
		for began := time.Now(); p.Store().Stats().Sublevels > 1 && time.Since(began) < time.Minute; { // until the compaction ends
			time.Sleep(time.Millisecond)
		}
	}
	if uploaded > 2*entries*valueBytes {
		t.Errorf("%d bytes were uploaded for %d", uploaded, entries*valueBytes)
	}
}
