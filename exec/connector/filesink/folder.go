package filesink

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"freshet/checkpoint/s3"
	"freshet/exec/connector"
	"freshet/sql"
)

const (
	visiblePrefix  = "part-"
	hiddenPrefix   = ".writing-"
	markerName     = ".freshet-sink"
	nextMarkerName = markerName + ".next"
	writerPrefix   = ".writer-"
	maxMarkerBytes = 64 << 10
)

// folder is the target of a sink.
type folder struct {
	volume
	name  string // as the user wrote it
	path  string // resolved
	reign *connector.Reign
}

// ofOneNode reports whether the next leader may find another folder under this name.
// It could not tell an empty one from a new one, so only CREATE may claim that.
func (f *folder) ofOneNode() bool {
	_, local := f.volume.(*disk)
	return local && f.reign != nil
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
	if f.ofOneNode() {
		defer f.release()
		_, err := f.recover(s.token, true)
		return explain(err)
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

// claim fences the earlier openers, and returns the marker and the names that they have left.
func (f *folder) claim(token string, mayBeNew bool) (marker, []string, error) {
	m, names, err := f.inspect(token)
	if err = cmp.Or(err, f.reign.Check()); err != nil {
		return m, nil, err
	}
	if m.Version == 0 && !mayBeNew {
		return m, nil, sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "folder %q on this node lacks the sink's marker, so it is not the one that the sink was created with", f.name).
			WithHint("In a cluster, a file sink needs a folder that all nodes share. Put it there, or create the sink again with a path in S3.")
	}
	fence, err := f.settle(m.Version != 0)
	if err == nil && f.ofOneNode() {
		m, _, err = f.inspect(token) // only now does the marker stand still
	}
	if err != nil || m.Version != 0 && fence == "" && m.Fence == "" {
		return m, names, err
	}
	m.Version, m.Token, m.Fence = markerVersion, token, fence
	if err := f.store(m); err != nil || fence == "" {
		return m, names, err
	}
	// A later opener changes the marker before it makes a file, so none of these is its.
	if names, err = f.list(); err == nil {
		err = f.expect(m)
	}
	return m, names, err
}

// recover claims the folder, finishes the last commit and discards what followed.
func (f *folder) recover(token string, mayBeNew bool) (marker, error) {
	m, names, err := f.claim(token, mayBeNew)
	for _, name := range names {
		switch {
		case err != nil:
		case name == m.Hidden:
			err = unlessGone(f.publish(m))
		case isName(name, hiddenPrefix):
			err = unlessGone(f.remove(name))
		}
	}
	return m, err
}

// commit replaces the marker, which must be as the sink left it, and publishes
// the file that the new one names.
func (f *folder) commit(previous, next marker) error {
	if err := cmp.Or(f.expect(previous), f.reign.Check()); err != nil {
		if next.Hidden != "" && next.Fence != "" { // then the name is nobody else's
			_ = f.remove(next.Hidden) // or the next Open does
		}
		return err
	}
	if err := f.store(next); err != nil || next.Hidden == "" {
		return err
	}
	return f.publish(next)
}

func (f *folder) expect(m marker) error {
	found, err := f.load()
	if err == nil && found != m {
		return sql.Errorf(sql.ObjectInUse, sql.NoPos, "something else has changed or removed %s", f.join(markerName)).
			WithHint("Give each sink a folder of its own, and leave its hidden files alone.")
	}
	return err
}

func (f *folder) publish(m marker) error { return f.rename(m.Hidden, m.Visible) }

// unlessGone excuses a step of recovery that an earlier opener has taken meanwhile.
func unlessGone(err error) error {
	if connector.IsMissing(err) || errors.Is(err, s3.ErrMissing) {
		return nil
	}
	return err
}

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
