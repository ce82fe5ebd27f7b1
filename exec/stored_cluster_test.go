package exec

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
)

// objectsPath is where a testCluster has its backup.
const objectsPath = "/data/objects"

// saveCluster writes the backup of a cluster that has run the stored rounds.
func (w workload) saveCluster(t *testing.T, path string) {
	onCrews(t)
	db := unopenedDB(t, nil)
	db.cluster.parcels, db.cluster.place = 3, func(parcel int) int { return parcel }
	db.open()
	w.playStored(db)
	for backedUpEpoch(db) < db.versions.peek().Epoch {
		time.Sleep(10 * time.Millisecond)
	}
	db.check(os.RemoveAll(path))
	_, err := vfs.Clone(db.disk, vfs.Default, objectsPath, path)
	db.check(err)
}

func backedUpEpoch(db *testDB) uint64 {
	m := db.dir.Uploads().Status().Manifest
	return m.Epoch()
}

// adopt starts a cluster on a copy of a backup.
func adopt(t *testing.T, from backup.Folder) *testDB {
	onCrews(t)
	return newDB(t, func(c *Config) {
		if _, err := vfs.Clone(from.FS, c.FS, from.Path, objectsPath, vfs.CloneSync); err != nil {
			t.Fatal(err)
		}
	})
}

// The state of every operator goes on from each cluster's backup that a release has
// written, in a cluster or merged, and from each data directory when it is split.
func TestStoredClusters(t *testing.T) {
	if w := newestWorkload(t); *update {
		t.Run("update", func(t *testing.T) { w.saveCluster(t, filepath.Join(string(w), "cluster")) })
	}
	for _, w := range workloads(t) {
		stored, want := backup.Folder{FS: vfs.Default, Path: filepath.Join(string(w), "cluster")}, w.finish(w.start(t))
		goesOn := func(t *testing.T, db *testDB) {
			db.expect("SELECT relation FROM freshet.accuracy WHERE replay_mismatches > 0")
			db.expect("SELECT count(*) FROM freshet.recoveries WHERE kind = 'restore'", "1")
			sameViews(t, w.finish(db), want)
		}
		t.Run("adopted", func(t *testing.T) {
			db := adopt(t, stored)
			db.expect("SELECT replayed_epochs > 0 FROM freshet.recoveries WHERE kind = 'restore'", "t")
			goesOn(t, db)
		})
		t.Run("merged", func(t *testing.T) {
			goesOn(t, newDB(t, func(c *Config) {
				if _, err := checkpoint.FromBackup(t.Context(), checkpoint.Config{FS: c.FS, Path: c.DataDir, Now: c.Now}, stored, ""); err != nil {
					t.Fatal(err)
				}
			}))
		})
		t.Run("split", func(t *testing.T) {
			whole := backup.Folder{FS: vfs.NewMem(), Path: "/backup"}
			newDB(t, func(c *Config) {
				c.Backup = whole
				if _, err := vfs.Clone(vfs.Default, c.FS, filepath.Join(string(w), "data"), c.DataDir, vfs.CloneSync); err != nil {
					t.Fatal(err)
				}
			}).close()
			goesOn(t, adopt(t, whole))
		})
	}
}
