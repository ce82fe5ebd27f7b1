package state

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"
)

func TestOwnersAgreeWithWorkerOf(t *testing.T) {
	for _, workers := range []int{1, 2, 3, 7, 100, Shards} {
		for shard := range Shards {
			if r := (Owner{WorkerOf(shard, workers), workers}).shards(); shard < r.first || shard >= r.end {
				t.Fatalf("of %d workers, the owner of shard %d has %v", workers, shard, r)
			}
		}
	}
}

// fillGroup gives a group a Keyed table, a Rows table and a Log, with one entry each.
func fillGroup(s *Store, group uint32) *Keyed {
	table := s.Keyed(TableID{group, 0}, whole)
	fill(table, 0, 1)
	var run Run
	run.Put(number(0), number(0))
	s.Rows(TableID{group, 1}).Apply(&run)
	s.Log(TableID{group, 2}).Append(1, [][]byte{number(0)})
	return table
}

// visible counts the entries of fillGroup that a snapshot sees.
func visible(t *testing.T, s *Snapshot, group uint32) (n int) {
	reader := s.Rows(TableID{group, 1})
	defer reader.Close()
	if must(reader.Get(number(0))) != nil {
		n++
	}
	check(t, s.ScanLog(TableID{group, 2}, 0, func(uint64, []byte) bool { n++; return true }))
	return n
}

func TestDrop(t *testing.T) {
	const closed, open, inFlight, kept, last = 0, 1, 2, 3, 1<<32 - 1
	fs := vfs.NewMem()
	s := openStore(t, fs, 1<<30)
	fillGroup(s, closed)
	fillGroup(s, kept)
	takeCheckpoint(t, s)
	check(t, s.Close())

	s = openStore(t, fs, 1<<30)
	fillGroup(s, open)
	fillGroup(s, last)
	takeCheckpoint(t, s)
	fillGroup(s, inFlight)
	before, c := s.Snapshot(), s.Begin(3)
	dropped := []uint32{closed, open, inFlight, last}
	for _, group := range dropped {
		s.Drop(group)
	}
	for _, step := range []func(){func() {}, func() { must(c.Write(ready)) }, func() { s.Finish(c) }, func() { takeCheckpoint(t, s) }} {
		step()
		now := s.Snapshot()
		for _, group := range dropped {
			if visible(t, before, group) != 2 || visible(t, now, group) != 0 || visible(t, now, kept) != 2 {
				t.Fatalf("group %d: %d entries before the drop and %d after", group, visible(t, before, group), visible(t, now, group))
			}
		}
		now.Release()
	}
	before.Release()
	check(t, s.base.scan(span{}, func(key, _ []byte) bool {
		if !bytes.Equal(key, epochKey) && !bytes.HasPrefix(key, groupSpan(kept).from) {
			t.Errorf("key %x remains", key)
		}
		return true
	}))
	check(t, s.Close())
}

func TestAbandonKeepsTheLastCheckpoint(t *testing.T) {
	fs := vfs.NewMem()
	s := openStore(t, fs, 1<<30)
	table := fillGroup(s, 1)
	c := s.Begin(1)
	fill(table, 1, 10)
	s.Abandon(1)
	must(c.Write(ready))
	s.Finish(c)
	takeCheckpoint(t, s)
	check(t, s.Close())

	s = openStore(t, fs, 1<<30)
	table = s.Keyed(TableID{1, 0}, whole)
	snapshot := s.Snapshot()
	if _, ok, _ := table.Get(number(5)); ok || s.Usage().Entries(TableID{1, 0}) != 1 || visible(t, snapshot, 1) != 2 {
		t.Errorf("abandoned key present: %v; %d entries; %d shared entries", ok, s.Usage().Entries(TableID{1, 0}), visible(t, snapshot, 1))
	}
	snapshot.Release()
	check(t, s.Close())
}

func TestSnapshotCostIgnoresUnchangedTables(t *testing.T) {
	s := Scratch()
	for group := range uint32(3000) {
		fillGroup(s, group)
	}
	log, epoch, records := s.Log(TableID{0, 9}), uint64(0), [][]byte{nil}
	s.Snapshot().Release()
	allocations := testing.AllocsPerRun(100, func() {
		epoch++
		log.Append(epoch, records)
		s.Snapshot().Release()
	})
	if allocations > 20 {
		t.Errorf("a snapshot makes %v allocations", allocations)
	}
	for group, snapshot := uint32(0), s.Snapshot(); group < 3000; group++ {
		if visible(t, snapshot, group) != 2 {
			t.Fatalf("group %d is not in the snapshot", group)
		}
	}
}

func TestDamagedTableIsReportedByName(t *testing.T) {
	fs := vfs.NewMem()
	s := openStore(t, fs, 1<<30)
	fill(s.Keyed(testID, whole), 0, 20_000)
	takeCheckpoint(t, s)
	check(t, s.Close())
	var damaged string
	for _, name := range must(fs.List("db")) {
		if strings.HasSuffix(name, ".sst") {
			file := must(fs.OpenReadWrite(fs.PathJoin("db", name), vfs.WriteCategoryUnspecified))
			must(file.WriteAt([]byte("damage"), int64(len(must(io.ReadAll(file)))/2)))
			check(t, file.Close())
			damaged = name
		}
	}
	failed := make(chan error, 1)
	s = must(Open(Config{FS: fs, Path: "db", Log: zerolog.Nop(), Fail: func(err error) { failed <- err }}))
	if err := s.Keyed(testID, whole).Scan(func(_, _ []byte) error { return nil }); err == nil {
		t.Fatal("a scan of a damaged table succeeded")
	}
	if err := <-failed; !strings.Contains(err.Error(), damaged) {
		t.Errorf("%q does not name %s", err, damaged)
	}
	if _, err := s.Begin(2).Write(ready); err == nil {
		t.Error("a damaged store took a checkpoint")
	}
	_ = s.Close() // it may repeat the failure
}

func FuzzCensus(f *testing.F) {
	f.Add((&census{1, 0, 1 << 40}).encode())
	f.Fuzz(func(t *testing.T, record []byte) {
		var c, again census
		if c.decode(record) == nil && (again.decode(c.encode()) != nil || again != c) {
			t.Errorf("%x does not survive encoding", record)
		}
	})
}
