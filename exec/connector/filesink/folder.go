package filesink

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/exec/connector"
	"freshet/sql"
)

const (
	visiblePrefix  = "part-"
	hiddenPrefix   = ".writing-"
	markerName     = ".freshet-sink"
	nextMarkerName = markerName + ".next"
	maxMarkerBytes = 64 << 10
)

// folder is the target of a sink.
type folder struct {
	fs         vfs.FS
	name       string // as the user wrote it
	root, path string // the files directory and the folder, resolved
}

// locate resolves the folder anew, since links can change while a sink is closed.
func (f *folder) locate(env connector.Env) (err error) {
	if strings.ContainsAny(f.name, "*?[") {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "the path %q of a sink cannot be a pattern", f.name).
			WithHint("Name a folder, such as 'out/'.")
	}
	if f.path, err = env.Resolve(f.name); err != nil {
		return err
	}
	f.root, err = connector.Env{FilesDir: env.FilesDir}.Resolve(".")
	return err
}

// CheckInput fails if a source that the sink depends on would read its files,
// which would feed the sink its own output without end.
func (s *Sink) CheckInput(name string, source connector.FileSource) error {
	f := &s.folder
	if err := f.locate(s.env); err != nil || source.Bounded() || !source.WouldRead(f.join(s.visibleName(1))) {
		return err
	}
	return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "the sink would read its own output, because %q follows the files in path %q", name, f.name).
		WithHint("Use a folder outside the source's path, or one whose name starts with _.")
}

// Check checks that a new sink can take its folder, and makes the folder. Others
// are the paths of the existing file sinks, by their names.
func (s *Sink) Check(others map[string]string) error {
	f := &s.folder
	if err := f.locate(s.env); err != nil {
		return err
	}
	for name, path := range others {
		if other, err := s.env.Resolve(path); err == nil && (within(other, f.path) || within(f.path, other)) {
			return sql.Errorf(sql.ObjectInUse, sql.NoPos, "path %q overlaps the folder of sink %q", f.name, name).
				WithHint("Give each sink a folder of its own.")
		}
	}
	if _, _, err := f.inspect(s.token); err != nil {
		return explain(err)
	}
	probe, err := f.create(nextMarkerName)
	if err != nil {
		return explain(err)
	}
	return explain(errors.Join(probe.Close(), f.remove(nextMarkerName)))
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// inspect makes the folder, lists it, and returns the marker of the sink with
// the token, or a zero one if the folder is free. That of a sink that never
// committed a file does not keep others out.
func (f *folder) inspect(token string) (m marker, names []string, err error) {
	if info, err := f.fs.Stat(f.path); err == nil && !info.IsDir() {
		return m, nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "path %q is not a folder", f.name).
			WithHint("A file sink writes many files. Name a folder, such as 'out/'.")
	}
	if err := f.fs.MkdirAll(f.path, 0o777); err != nil {
		return m, nil, err
	}
	if names, err = f.fs.List(f.path); err != nil {
		return m, nil, err
	}
	if m, err = f.readMarker(); err != nil || m.Version != 0 && m.Token == token {
		return m, names, err
	}
	if m.Files > 0 || slices.ContainsFunc(names, func(name string) bool { return isName(name, visiblePrefix) }) {
		return m, nil, sql.Errorf(sql.ObjectInUse, sql.NoPos, "folder %q holds the output of another sink", f.name).
			WithHint("Use another folder, or remove this one with its hidden file %s.", markerName)
	}
	return marker{}, names, nil
}

// recover claims the folder, finishes the last commit and discards what followed.
func (f *folder) recover(token string) (marker, error) {
	m, names, err := f.inspect(token)
	if err != nil {
		return m, err
	}
	if m.Version == 0 {
		m = marker{Version: markerVersion, Token: token}
		err = f.claim(m)
	} else {
		err = f.sync() // a process that was killed may have left the marker unsynced
	}
	for _, name := range names {
		switch {
		case err != nil:
		case name == m.Hidden:
			err = f.publish(m)
		case isName(name, hiddenPrefix):
			err = f.remove(name)
		}
	}
	return m, err
}

// claim makes the folder's path durable, and writes its first marker.
func (f *folder) claim(m marker) error {
	for dir := f.path; dir != f.root && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := syncDir(f.fs, filepath.Dir(dir)); err != nil {
			return err
		}
	}
	return f.writeMarker(m)
}

// commit replaces the marker, which must be as the sink left it, and publishes
// the file that the new one names.
func (f *folder) commit(previous, next marker) error {
	found, err := f.readMarker()
	if err != nil {
		return err
	}
	if found != previous {
		return sql.Errorf(sql.ObjectInUse, sql.NoPos, "something else has changed or removed %s", f.join(markerName)).
			WithHint("Give each sink a folder of its own, and leave its hidden files alone.")
	}
	if err := f.writeMarker(next); err != nil || next.Hidden == "" {
		return err
	}
	return f.publish(next)
}

func (f *folder) publish(m marker) error { return f.rename(m.Hidden, m.Visible) }

// readMarker returns a zero marker if there is none.
func (f *folder) readMarker() (marker, error) {
	file, err := f.fs.Open(f.join(markerName))
	if connector.IsMissing(err) {
		return marker{}, nil
	}
	if err != nil {
		return marker{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxMarkerBytes))
	if err := errors.Join(err, file.Close()); err != nil {
		return marker{}, err
	}
	m, err := decodeMarker(data)
	if err != nil {
		return m, sql.Errorf(sql.DataCorrupted, sql.NoPos, "cannot read %s: %v", f.join(markerName), err).
			WithHint("Restore the file, or create the sink again with another folder.")
	}
	return m, nil
}

func (f *folder) writeMarker(m marker) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	file, err := f.create(nextMarkerName)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return f.rename(nextMarkerName, markerName)
}

func (f *folder) join(name string) string { return filepath.Join(f.path, name) }

func (f *folder) create(name string) (vfs.File, error) {
	return f.fs.Create(f.join(name), vfs.WriteCategoryUnspecified)
}

func (f *folder) remove(name string) error { return f.fs.Remove(f.join(name)) }

// rename is durable when it returns.
func (f *folder) rename(from, to string) error {
	if err := f.fs.Rename(f.join(from), f.join(to)); err != nil {
		return err
	}
	return f.sync()
}

func (f *folder) sync() error { return syncDir(f.fs, f.path) }

func syncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// explain gives a SQLSTATE to an error that has none.
func explain(err error) error {
	if _, ok := errors.AsType[*sql.Error](err); ok || err == nil {
		return err
	}
	return connector.FileError(err)
}
