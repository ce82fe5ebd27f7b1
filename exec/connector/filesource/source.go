// Package filesource reads a file, the files below a folder, or those that a
// glob matches. Each file is a partition.
//
// A file is known by its identity in the file system, so a rename changes
// nothing, and by a fingerprint of what has been read of it, so a file that was
// truncated or rewritten is a new partition. One that leaves the path but stays
// in its folder, as a rotated log does, is still followed. One that is replaced
// by a copy of itself, as after a restore, is read on from the same offset.
//
// No file stays open between calls, and a poll that finds no change opens none.
package filesource

import (
	"context"
	"time"

	"freshet/exec/connector"
	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

type source struct {
	env    connector.Env
	path   string
	follow bool
	input  format.Input
}

// New reads the options path and follow, and those of the relation's format.
func New(env connector.Env, r *catalog.Relation, options *option.Reader, zone *time.Location) (connector.Source, error) {
	s := &source{env: env, path: options.Required("path"), follow: options.Bool("follow", true)}
	var err error
	s.input, err = format.NewInput(r, options, zone)
	return s, err
}

func (s *source) Bounded() bool { return !s.follow }

// Check also tries the start of the first file, which shows a wrong format.
func (s *source) Check(context.Context) error {
	found, err := s.list()
	switch {
	case err != nil:
		return err
	case len(found.entries) == 0:
		return s.checkFound(found)
	}
	return s.try(found.entries[0])
}

// checkFound fails if a bounded source has nothing to read, unless its path is
// an empty folder.
func (s *source) checkFound(found listing) error {
	if s.follow || len(found.entries) > 0 || !found.missing && !found.glob {
		return nil
	}
	return sql.Errorf(sql.UndefinedFile, sql.NoPos, "no file matches path %q", s.path).
		WithHint("Paths are relative to %s. To wait for files to appear, set follow = true.", s.env.FilesDir)
}

func (s *source) Open(columns []int, positions map[string][]byte) (connector.Scan, error) {
	sc := &scan{source: s, columns: columns, files: map[string]*file{}, sealed: !s.follow && len(positions) > 0}
	for id, stored := range positions {
		f := &file{id: id}
		if err := f.decode(stored); err != nil {
			return nil, inFile(id, err)
		}
		sc.files[id] = f
	}
	return sc, nil
}

// inFile adds the name of a file to an error.
func inFile(name string, err error) error {
	e := sql.AsError(err)
	e.Message = "file \"" + name + "\": " + e.Message
	return e
}
