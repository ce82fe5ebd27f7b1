package fence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/sql/option"
)

func TestSharedFolder(t *testing.T) {
	files, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r := relation("file", "csv", option.Set{"path": "out"})
	for _, slowClock := range []bool{false, true} {
		t.Run(fmt.Sprint("slow clock ", slowClock), func(t *testing.T) {
			raceEverywhere(t, stride(3), slowClock, func(name string) target {
				disk := vfs.NewMem()
				env := connector.Env{FilesDir: files, FS: disk, Now: time.Now, Reign: &connector.Reign{Leading: func() bool { return true }}}
				check(t, registry.CheckTarget(env, r, name, nil))
				return target{
					sink: func(reign *connector.Reign, step func()) (connector.Sink, error) {
						env := env
						env.Reign, env.FS = reign, errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
							step()
							return nil
						}))
						return registry.NewSink(env, r, name)
					},
					rows: func() []string { return folderRows(t, disk, filepath.Join(files, "out")) },
				}
			})
		})
	}
}

// folderRows returns the rows of the visible CSV files.
func folderRows(t *testing.T, disk vfs.FS, folder string) (rows []string) {
	names, err := disk.List(folder)
	check(t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if name[0] != '.' {
			file, err := disk.Open(filepath.Join(folder, name))
			check(t, err)
			data, err := io.ReadAll(file)
			check(t, errors.Join(err, file.Close()))
			rows = append(rows, strings.Fields(string(data))[1:]...)
		}
	}
	return rows
}

// A service that skips the keys which it has seen gets each change once, and in order.
func TestWebhook(t *testing.T) {
	raceEverywhere(t, 1, false, func(name string) target {
		var mu sync.Mutex
		var rows []string
		var late atomic.Int32
		seen := map[string]bool{}
		return target{
			sink: func(reign *connector.Reign, step func()) (connector.Sink, error) {
				service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					var changes []struct{ V string }
					if err := json.NewDecoder(r.Body).Decode(&changes); err != nil {
						t.Error(err)
					}
					if step(); !reign.Leading() && late.Add(1) > 1 {
						t.Error("a deposed leader has sent more than the request that it had begun")
					}
					mu.Lock()
					defer mu.Unlock()
					if key := r.Header.Get("Idempotency-Key"); !seen[key] {
						seen[key], rows = true, append(rows, changes[0].V)
					}
				}))
				t.Cleanup(service.Close)
				return newSink(reign, relation("webhook", "json", option.Set{"url": service.URL}), name)
			},
			rows: func() []string {
				mu.Lock()
				defer mu.Unlock()
				return rows
			},
		}
	})
}
