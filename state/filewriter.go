package state

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/state/durable"
)

// maxFileBytes caps the keys and values of one file, which keeps its filter far
// smaller than the block cache.
const maxFileBytes = 64 << 20

// fileWriter turns ascending keys into sstables that do not overlap.
type fileWriter struct {
	disk      *disk
	deletions []span // in order; those not yet written

	table     *sstable.Writer
	fileBytes int
	bulk      bool // of the section being written
	cut       bool // the next key starts a file
	key       []byte
	buffer    []byte // for bulk files

	paths      []string
	totalBytes int64
}

func (w *fileWriter) writeAll(sections []section) error {
	for _, s := range sections {
		w.cut = w.cut || w.bulk || s.bulk
		w.bulk = s.bulk
		if err := s.write(w); err != nil {
			return err
		}
	}
	return w.finishFile(nil)
}

// put writes the key prefix+rest, or deletes it if value is nil.
func (w *fileWriter) put(prefix, rest, value []byte) error {
	w.key = append(append(w.key[:0], prefix...), rest...)
	if w.table == nil || w.cut || w.fileBytes >= maxFileBytes {
		if err := w.startFile(); err != nil {
			return err
		}
	}
	w.fileBytes += len(w.key) + len(value)
	if value == nil {
		return w.table.Delete(w.key)
	}
	return w.table.Set(w.key, value)
}

func (w *fileWriter) startFile() error {
	if w.table != nil {
		if err := w.finishFile(bytes.Clone(w.key)); err != nil {
			return err
		}
	}
	d := w.disk
	path := d.fs.PathJoin(d.stagingPath, fmt.Sprintf("%06d.sst", len(w.paths)))
	file, err := d.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w.paths = append(w.paths, path)
	options := d.options.MakeWriterOptions(0, d.db.TableFormat())
	if w.bulk { // a log is only ever scanned, and arrives too fast to compress
		options.FilterPolicy, options.Compression = nil, sstable.NoCompression
		if w.buffer == nil {
			w.buffer = durable.NewBuffer(bulkBufferBytes)
		}
		w.table = sstable.NewWriter(&bulkFile{file: durable.NewBlockFile(file), buffer: w.buffer}, options)
	} else {
		// Writing back as it goes keeps the last sync from stalling the journal's.
		file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: 4 << 20})
		w.table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	}
	w.fileBytes, w.cut = 0, false
	return nil
}

// finishFile adds the deletions below next, the first key of the file after, or
// all of them if it is nil. Then it syncs and closes the file.
func (w *fileWriter) finishFile(next []byte) error {
	for len(w.deletions) > 0 && (next == nil || bytes.Compare(w.deletions[0].from, next) < 0) {
		s := w.deletions[0]
		if next != nil && bytes.Compare(s.to, next) > 0 {
			s.to, w.deletions[0].from = next, next
		} else {
			w.deletions = w.deletions[1:]
		}
		if err := w.table.DeleteRange(s.from, s.to); err != nil {
			return err
		}
	}
	table := w.table
	w.table = nil
	if err := table.Close(); err != nil {
		return err
	}
	meta, err := table.Metadata()
	if err != nil {
		return err
	}
	w.totalBytes += int64(meta.Size)
	return nil
}

// discard removes the files. Any that it cannot are removed by the next Open.
func (w *fileWriter) discard() {
	if w.table != nil {
		_ = w.table.Close()
	}
	for _, path := range w.paths {
		_ = w.disk.fs.Remove(path)
	}
}

const bulkBufferBytes = 8 << 20

// bulkFile writes an sstable past the page cache, since few logs are read back.
type bulkFile struct {
	file   *durable.BlockFile
	buffer []byte
	offset int64
}

func (f *bulkFile) Write(b []byte) error {
	for len(b) > 0 {
		n := min(len(b), cap(f.buffer)-len(f.buffer))
		if f.buffer, b = append(f.buffer, b[:n]...), b[n:]; len(f.buffer) == cap(f.buffer) {
			if err := f.flush(len(f.buffer)); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush writes the first n bytes of the buffer.
func (f *bulkFile) flush(n int) error {
	_, err := f.file.WriteAt(f.buffer[:n], f.offset)
	f.buffer, f.offset = append(f.buffer[:0], f.buffer[n:]...), f.offset+int64(n)
	return err
}

func (f *bulkFile) Finish() error {
	wholeBlocks := len(f.buffer) / durable.BlockBytes * durable.BlockBytes
	return errors.Join(f.flush(wholeBlocks), f.flush(len(f.buffer)), f.file.Sync(), f.file.Close())
}

func (f *bulkFile) Abort() { _ = f.file.Close() }
