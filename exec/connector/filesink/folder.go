package filesink

import (
	"context"
	"errors"
	"slices"
	"strings"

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
	volume
	name string // as the user wrote it
	path string // resolved
}

func (f *folder) resolve(ctx context.Context) (err error) {
	if strings.ContainsAny(f.name, "*?[") {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "the path %q of a sink cannot be a pattern", f.name).
			WithHint("Name a folder, such as 'out/'.")
	}
	f.path, err = f.locate(ctx)
	return err
}

// CheckInput fails if a source that the sink depends on would read its files,
// which would feed the sink its own output without end.
func (s *Sink) CheckInput(name string, source connector.FileSource) error {
	f := &s.folder
	if err := f.resolve(context.Background()); err != nil || source.Bounded() || !source.WouldRead(f.join(s.visibleName(1))) {
		return err
	}
	return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "the sink would read its own output, because %q follows the files in path %q", name, f.name).
		WithHint("Use a folder outside the source's path, or one whose name starts with _.")
}

// CheckAmong checks that a new sink keeps clear of the existing ones, which are
// given by name. If its folder is local, it also takes that.
func (s *Sink) CheckAmong(others map[string]*Sink) error {
	f := &s.folder
	if err := f.resolve(context.Background()); err != nil {
		return err
	}
	for name, sink := range others {
		if other := &sink.folder; other.resolve(context.Background()) == nil && (within(other.path, f.path) || within(f.path, other.path)) {
			return sql.Errorf(sql.ObjectInUse, sql.NoPos, "path %q overlaps the folder of sink %q", f.name, name).
				WithHint("Give each sink a folder of its own.")
		}
	}
	if _, local := f.volume.(*disk); local {
		return explain(f.probe(s.token))
	}
	return nil
}

// Check implements connector.RemoteSink, for a folder in a bucket.
func (s *Sink) Check(ctx context.Context) error {
	if _, local := s.folder.volume.(*disk); local {
		return nil
	} else if err := s.folder.resolve(ctx); err != nil {
		return err
	}
	return explain(s.folder.probe(s.token))
}

// probe checks that the folder is free and can be written to.
func (f *folder) probe(token string) error {
	if _, _, err := f.inspect(token); err != nil {
		return err
	}
	file, err := f.create(nextMarkerName)
	if err != nil {
		return err
	} else if err := file.seal(); err != nil {
		return err
	}
	return f.remove(nextMarkerName)
}

// inspect makes the folder, lists it, and returns the marker of the sink with
// the token, or a zero one if the folder is free. That of a sink that never
// committed a file does not keep others out.
func (f *folder) inspect(token string) (m marker, names []string, err error) {
	if names, err = f.list(); err != nil {
		return m, nil, err
	}
	if m, err = f.load(); err != nil || m.Version != 0 && m.Token == token {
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
	claimed := m.Version != 0
	if !claimed {
		m = marker{Version: markerVersion, Token: token}
	}
	if m.Fence, err = f.settle(claimed); err == nil && (!claimed || m.Fence != "") {
		err = f.store(m)
	}
	if err == nil && m.Fence != "" {
		names, err = f.list() // the marker may have changed since the first time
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

// commit replaces the marker, which must be as the sink left it, and publishes
// the file that the new one names.
func (f *folder) commit(previous, next marker) error {
	found, err := f.load()
	if err != nil {
		return err
	}
	if found != previous {
		return sql.Errorf(sql.ObjectInUse, sql.NoPos, "something else has changed or removed %s", f.join(markerName)).
			WithHint("Give each sink a folder of its own, and leave its hidden files alone.")
	}
	if err := f.store(next); err != nil || next.Hidden == "" {
		return err
	}
	return f.publish(next)
}

func (f *folder) publish(m marker) error { return f.rename(m.Hidden, m.Visible) }

// load returns a zero marker if there is none.
func (f *folder) load() (marker, error) {
	data, err := f.readMarker()
	if err != nil || data == nil {
		return marker{}, err
	}
	m, err := decodeMarker(data)
	if err != nil {
		return m, sql.Errorf(sql.DataCorrupted, sql.NoPos, "cannot read %s: %v", f.join(markerName), err).
			WithHint("Restore the file, or create the sink again with another folder.")
	}
	return m, nil
}

func (f *folder) store(m marker) error {
	data, err := m.encode()
	if err != nil {
		return err
	}
	return f.writeMarker(data)
}

func (f *folder) join(name string) string { return f.path + "/" + name }

// explain gives a SQLSTATE to an error that has none.
func explain(err error) error {
	if _, ok := errors.AsType[*sql.Error](err); ok || err == nil {
		return err
	}
	return connector.FileError(err)
}
