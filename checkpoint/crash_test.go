package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"freshet/state"
	"freshet/state/durable"
)

// ledger is a small engine whose state follows from the number of its epochs,
// and shows if one was lost or applied twice.
type ledger struct {
	*Dir
	sums *state.Keyed
	log  *state.Log
	last uint64
}

const ledgerKeys = 3

func newLedger(d *Dir) *ledger {
	sums := d.Store().Keyed(state.TableID{Index: 0}, state.Owner{Workers: 1})
	return &ledger{Dir: d, sums: sums, log: d.Store().Log(state.TableID{Index: 1}), last: d.Epoch()}
}

func recordOf(epoch uint64) []byte {
	return bytes.Repeat([]byte{byte(epoch)}, []int{10, 9000, 0, 4060}[epoch%4])
}

// openLedger recovers a ledger, and checks its state.
func openLedger(c Config) (*ledger, error) {
	d, err := Open(c)
	if err != nil {
		return nil, err
	}
	l := newLedger(d)
	err = d.Replay(func(epoch uint64, record []byte) error {
		if epoch != l.last+1 || !bytes.Equal(record, recordOf(epoch)) {
			return fmt.Errorf("epoch %d after %d has a record of %d bytes", epoch, l.last, len(record))
		}
		return l.apply(epoch)
	})
	if err == nil {
		err = l.verify()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return l, nil
}

func (l *ledger) apply(epoch uint64) error {
	e, err := l.sums.Find([]byte{byte(epoch % ledgerKeys)})
	if err != nil {
		return err
	}
	old, _ := l.sums.Value(e)
	sum, _ := binary.Uvarint(old)
	l.sums.Set(e, binary.AppendUvarint(nil, sum+epoch))
	l.log.Append(epoch, [][]byte{{1}})
	l.last = epoch
	return nil
}

func (l *ledger) verify() error {
	var total uint64
	err := l.sums.Scan(func(_, value []byte) error {
		sum, _ := binary.Uvarint(value)
		total += sum
		return nil
	})
	if err == nil && (total != l.last*(l.last+1)/2 || l.log.Bytes() != int64(l.last)) {
		err = fmt.Errorf("after %d epochs the sum is %d and the log has %d records", l.last, total, l.log.Bytes())
	}
	return err
}

func (l *ledger) append(done func(error)) error {
	record := recordOf(l.last + 1)
	if err := errors.Join(l.Reserve(len(record)), l.apply(l.last+1)); err != nil {
		return err
	}
	l.Append(l.last, [][]byte{record}, done)
	l.Tidy()
	return nil
}

func (l *ledger) commit() error {
	done := make(chan error, 1)
	if err := l.append(func(err error) { done <- err }); err != nil {
		return err
	}
	return <-done
}

// work runs epochs with checkpoints beside them, and stops at the first error
// other than a checkpoint's. It keeps acked at the newest durable epoch.
func work(c Config, rng *rand.Rand, acked *atomic.Uint64) error {
	l, err := openLedger(c)
	if err != nil {
		return err
	}
	acked.Store(l.last)
	for i := 0; i < 9 && err == nil; i++ {
		epoch, synced := l.last+1, make(chan struct{})
		err = l.append(func(err error) {
			if err == nil {
				acked.Store(epoch)
			}
			close(synced)
		})
		if err == nil && rng.IntN(2) == 0 {
			<-synced
		}
		switch i % 4 {
		case 1:
			l.Begin()
		case 3:
			l.Finish()
		}
	}
	return errors.Join(err, l.Close())
}

func isWrite(op errorfs.Op) bool {
	return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose
}

// checkRecovery opens what a crash left, and makes sure that it can go on.
func checkRecovery(fs vfs.FS, acked uint64) error {
	c := Config{FS: fs, Path: "var/data"}
	l, err := openLedger(c)
	if err != nil {
		return err
	}
	if l.last < acked {
		err = fmt.Errorf("recovered %d epochs, but %d were acknowledged", l.last, acked)
	}
	return errors.Join(err, l.commit(), l.Close())
}

// stride is the step from one fault to the next, which a short run widens.
func stride() int {
	if testing.Short() {
		return 7
	}
	return 1
}

func sampled[T any](cuts []T) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i, cut := range cuts {
			if i%stride() == 0 && !yield(i, cut) {
				return
			}
		}
	}
}

func TestPowerCutAtEveryWrite(t *testing.T) {
	type crash struct {
		disk  *vfs.MemFS
		acked uint64
		op    errorfs.Op
	}
	for seed, unsyncedPercent := range []int{0, 50, 90} {
		var (
			mu      sync.Mutex
			crashes []crash
			acked   atomic.Uint64
		)
		mem, tear := vfs.NewCrashableMem(), rand.New(rand.NewPCG(uint64(seed), 1))
		fs := errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if isWrite(op) {
				mu.Lock()
				defer mu.Unlock()
				if unsyncedPercent == 90 {
					// A clone undoes every unsynced deletion, where a real disk may keep it.
					_ = durable.SyncDir(mem, "var/data/journal")
				}
				before := acked.Load()
				crashes = append(crashes, crash{mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: tear}), before, op})
			}
			return nil
		}))
		rng := rand.New(rand.NewPCG(uint64(seed), 2))
		for range 2 {
			check(t, work(Config{FS: fs, Path: "var/data"}, rng, &acked))
		}
		if acked.Load() != 18 {
			t.Fatalf("seed %d: %d epochs were acknowledged, want 18", seed, acked.Load())
		}
		for i, c := range sampled(crashes) {
			if err := checkRecovery(c.disk, c.acked); err != nil {
				t.Fatalf("seed %d, before write %d of %d, %+v: %v\n%s", seed, i, len(crashes), c.op, err, c.disk)
			}
		}
	}
}

// Whichever write fails, and whether or not the power is then cut, no
// acknowledged epoch is lost and Close returns.
func TestErrorAtEveryWrite(t *testing.T) {
	pristine := vfs.NewCrashableMem()
	check(t, checkRecovery(pristine, 0))
	for n := int64(1); ; n += int64(stride()) {
		var writes atomic.Int64
		var acked atomic.Uint64
		mem := pristine.CrashClone(vfs.CrashCloneCfg{})
		fs := errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			// Pebble answers a failed sync of its directory with a panic, which is a crash.
			if isWrite(op) && op.Path != "var/data/state" && writes.Add(1) == n {
				return syscall.EIO
			}
			return nil
		}))
		workErr := work(Config{FS: fs, Path: "var/data"}, rand.New(rand.NewPCG(uint64(n), 3)), &acked)
		for _, percent := range []int{0, 100} {
			disk := mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(0, 0))})
			if err := checkRecovery(disk, acked.Load()); err != nil {
				t.Fatalf("write %d failed (%v), and %d%% of unsynced data was kept: %v", n, workErr, percent, err)
			}
		}
		if writes.Load() < n {
			check(t, workErr)
			return
		}
	}
}

func TestCheckpointOnFullDiskIsMadeUpLater(t *testing.T) {
	var full atomic.Bool
	mem := vfs.NewMem()
	c := Config{Path: "data", Fail: func(err error) { t.Errorf("Fail(%v)", err) }}
	c.FS = errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst") {
			return syscall.ENOSPC
		}
		return nil
	}))
	l, err := openLedger(c)
	check(t, err)
	for i, want := range []struct {
		err      error
		epoch    uint64
		segments int
	}{{syscall.ENOSPC, 0, 2}, {syscall.ENOSPC, 0, 3}, {nil, 3, 1}} {
		full.Store(want.err != nil)
		check(t, l.commit())
		<-l.Begin()
		result := l.Finish()
		segments, _ := mem.List("data/journal")
		staged, _ := mem.List("data/state/staging")
		if !errors.Is(result.Err, want.err) || l.Epoch() != want.epoch || len(segments) != want.segments || len(staged) > 0 {
			t.Fatalf("checkpoint %d: %+v, epoch %d, files %v %v; want %+v", i, result, l.Epoch(), segments, staged, want)
		}
		check(t, l.verify())
	}
	check(t, l.Close())
	if l, err = openLedger(c); err != nil || l.Epoch() != 3 {
		t.Fatalf("reopened as %+v, %v", l, err)
	}
	check(t, l.Close())
}

func TestFailedSyncStopsEverything(t *testing.T) {
	for _, file := range []string{".journal", "MANIFEST"} {
		var broken atomic.Bool
		var failures atomic.Int32
		mem := vfs.NewCrashableMem()
		c := Config{Path: "var/data", Fail: func(error) { failures.Add(1) }}
		c.FS = errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if broken.Load() && strings.Contains(op.Path, file) && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
				return syscall.EIO
			}
			return nil
		}))
		l, err := openLedger(c)
		check(t, err)
		check(t, l.commit())
		broken.Store(true)
		check(t, l.append(func(error) {}))
		l.Begin()
		result := l.Finish()
		broken.Store(false)
		if err := l.commit(); result.Err == nil || err == nil || l.Epoch() != 0 || failures.Load() != 1 {
			t.Errorf("%s: checkpoint %+v, commit %v, epoch %d, %d calls of Fail", file, result, err, l.Epoch(), failures.Load())
		}
		if l.Close() == nil {
			t.Errorf("%s: Close hid the failure", file)
		}
		check(t, checkRecovery(mem, 1))
	}
}
