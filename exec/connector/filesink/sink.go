// Package filesink writes a changelog to a folder on disk or in S3, exactly once.
//
// Readers see only whole files of whole epochs. A file is named for its last
// epoch, as in part-00000000000000000007.jsonl, so names sort in order. It is
// written under a hidden name and committed in three steps, each durable before
// the next:
//
//  1. The hidden file is synced.
//  2. The hidden marker is replaced by one that gives the last epoch and both
//     names of the file. This is the commit.
//  3. The file is renamed.
//
// Open finishes the rename that the marker names, and removes any other hidden
// file. It never looks for a finished file, so consumers may move or delete those,
// provided that the file system's renames are atomic across a loss of power.
//
// Where an earlier opener may still act, which is in S3 and in a cluster, each Open
// puts a new fence into the marker and into its hidden names, and the volume keeps
// earlier openers from replacing the marker. All that they can still do is finish a
// rename that is committed, and remove files that never will be.
package filesink

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/exec/connector"
	"freshet/exec/connector/s3option"
	"freshet/exec/format"
	"freshet/exec/format/codec"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

const (
	// rollBytes is the size from which a file is due at the end of its epoch.
	rollBytes          = 64 << 20
	defaultRollSeconds = 10
	bufferBytes        = 256 << 10
)

// Sink is a connector.Sink.
type Sink struct {
	env      connector.Env
	folder   folder
	token    string
	output   format.Output
	interval time.Duration

	committed marker
	ended     uint64    // the last epoch that has ended
	since     time.Time // when the first one since the commit did
	midEpoch  bool

	hidden  string // the name of the file being written, if there is one
	file    draft
	written int
	buffer  []byte
}

// New reads the options of a file sink, and returns it unopened. The token marks
// the folder as this sink's.
func New(env connector.Env, fs vfs.FS, r *catalog.Relation, token string, options *option.Reader, zone *time.Location) (*Sink, error) {
	s := &Sink{env: env, token: token}
	if s3option.Named(r.Connector, options) {
		client, path := s3option.New(options)
		s.folder = folder{name: client.URL(path), reign: env.Reign, volume: &bucket{Bucket: client, prefix: strings.TrimPrefix(strings.TrimSuffix(path, "/")+"/", "/")}}
	} else {
		path := options.Required("path")
		s.folder = folder{name: path, reign: env.Reign, volume: &disk{env: env, fs: fs, name: path}}
	}
	options.Spelling("roll_interval", "rollover_seconds")                    // refuses both at once
	seconds := options.Int("rollover_seconds", defaultRollSeconds, 1, 1<<30) // RisingWave's name
	s.interval = options.Duration("roll_interval", time.Duration(seconds)*time.Second)
	var err error
	if s.output, err = codec.NewFileOutput(r, options, zone); err != nil {
		return nil, err
	}
	return s, nil
}

// Open implements connector.Sink.
func (s *Sink) Open(ctx context.Context) (delivered uint64, err error) {
	s.Close()
	if err := s.folder.resolve(ctx); err != nil {
		return 0, err
	}
	if s.committed, err = s.folder.recover(s.token, !s.folder.ofOneNode()); err != nil {
		return 0, explain(err)
	}
	s.ended = s.committed.Epoch
	return s.ended, nil
}

// Write implements connector.Sink.
func (s *Sink) Write(epoch uint64, changes *vec.Batch) (err error) {
	if epoch <= s.ended {
		return fmt.Errorf("epoch %d was written to folder %q already", epoch, s.folder.name)
	}
	if changes.Len() == 0 {
		return nil
	}
	s.midEpoch = true
	if s.file == nil {
		s.hidden = strings.TrimSuffix(fmt.Sprintf("%s%020d.%s", hiddenPrefix, epoch, s.committed.Fence), ".")
		if s.file, err = s.folder.create(s.hidden); err != nil {
			return explain(err)
		}
		s.buffer = s.output.AppendHeader(s.buffer)
	}
	if s.buffer, err = s.output.AppendChanges(s.buffer, epoch, changes); err != nil {
		return err
	}
	return explain(s.drain(bufferBytes))
}

// EndEpoch implements connector.Sink.
func (s *Sink) EndEpoch(epoch uint64) (err error) {
	if s.since.IsZero() {
		s.since = s.env.Now()
	}
	s.ended, s.midEpoch = max(s.ended, epoch), false
	if s.buffer, err = s.output.EndEpoch(s.buffer, epoch); err != nil {
		return err
	}
	return explain(s.drain(bufferBytes))
}

// drain writes the buffer if it holds at least the given bytes.
func (s *Sink) drain(least int) error {
	if len(s.buffer) < least {
		return nil
	}
	_, err := s.file.Write(s.buffer)
	s.written += len(s.buffer)
	if s.buffer = s.buffer[:0]; cap(s.buffer) > 16*bufferBytes {
		s.buffer = nil
	}
	return err
}

// Due implements connector.Sink.
func (s *Sink) Due() time.Time {
	switch {
	case s.since.IsZero():
		return s.env.Now().Add(s.interval)
	case s.written+len(s.buffer) >= rollBytes:
		return s.since
	}
	return s.since.Add(s.interval)
}

// Commit implements connector.Sink. It is called between epochs.
func (s *Sink) Commit() error {
	if s.midEpoch {
		return errors.New("a file sink cannot commit inside an epoch")
	}
	next := marker{Version: markerVersion, Token: s.token, Epoch: s.ended, Files: s.committed.Files, Fence: s.committed.Fence}
	if s.file != nil {
		if err := s.seal(); err != nil {
			return explain(err)
		}
		next.Files++
		next.Hidden, next.Visible = s.hidden, s.visibleName(s.ended)
	}
	if next.Hidden != "" || next.Epoch != s.committed.Epoch {
		if err := s.folder.commit(s.committed, next); err != nil {
			return explain(err)
		}
		s.committed = next
	}
	s.since = time.Time{}
	return nil
}

func (s *Sink) visibleName(epoch uint64) string {
	return fmt.Sprintf("%s%020d%s", visiblePrefix, epoch, s.output.Extension())
}

// seal makes the hidden file durable, with its name, and closes it.
func (s *Sink) seal() (err error) {
	if s.buffer, err = s.output.AppendFooter(s.buffer); err != nil {
		return err
	} else if err := s.drain(1); err != nil {
		return err
	}
	file := s.file
	s.file, s.written = nil, 0
	return file.seal()
}

// Close implements connector.Sink.
func (s *Sink) Close() {
	if s.file != nil {
		s.file.abandon()
	}
	s.folder.release()
	s.file, s.written, s.buffer, s.since, s.midEpoch = nil, 0, nil, time.Time{}, false
	s.output.Reset()
}
