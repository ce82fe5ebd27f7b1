// Package backup keeps a copy of a data directory in an object store or a folder.
//
//	manifests/SEQUENCE               the newest one is the backup
//	files/GENERATION-RANDOM-NAME     a file of the state store
//	journal/GENERATION-RANDOM-EPOCH  the records of consecutive epochs, up to that one
//
// An object is written once, before any manifest names it. A manifest is created
// only if its sequence is free, so of two writers one fails. A server claims the
// backup with a manifest, whose sequence is its generation, and never deletes an
// object of a later generation.
//
// docs/storage.md gives the formats.
package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	manifestsDir = "manifests/"
	FilesDir     = "files/" // holds the files of images
	journalDir   = "journal/"

	formatPrefix  = "freshet backup, format "
	formatVersion = "1"

	maxObjectBytes = 1 << 40
)

// Manifest is the state of a backup. It is immutable.
type Manifest struct {
	ID       string // of the backup, for its whole life
	Sequence uint64
	Owner    string // a random mark of one start of one server
	Images   uint64 // how often Head was replaced

	// Cluster identifies the one that writes the backup, if any does. Adopted says that
	// it has taken over another's epochs, and has yet to start a timeline of its own.
	Cluster string `json:",omitzero"`
	Adopted bool   `json:",omitzero"`

	Head    *Image  // nil until the first upload has ended
	Journal []Part  // the epochs after Head
	Named   []Image // none is newer than Head
}

// Image is the state store as one checkpoint left it.
type Image struct {
	Name    string `json:",omitzero"`
	Epoch   uint64
	TakenAt time.Time `json:",omitzero"`
	Files   []File

	// Parcels, in the image of a cluster, hold the operators' state: each that of one
	// range of shards. One that has not changed may be of an earlier epoch.
	Parcels []Image `json:",omitzero"`
}

// File is a file of an image. An empty one has no object.
type File struct {
	Name string
	Object
}

// Object is where some bytes are, and how many without their checksums.
type Object struct {
	Key  string `json:",omitzero"`
	Size int64
}

// Part holds the records of the epochs from First to Last.
type Part struct {
	First, Last uint64
	Object
}

// Shared reports whether f never changes, and so is the same in all images of one history.
func (f File) Shared() bool {
	return strings.HasSuffix(f.Name, ".sst") || strings.HasSuffix(f.Name, ".blob")
}

// AllFiles returns the image's files, and those of its parcels.
func (i Image) AllFiles() []File {
	all := slices.Clone(i.Files)
	for _, parcel := range i.Parcels {
		all = append(all, parcel.Files...)
	}
	return all
}

// Bytes returns the size of those.
func (i Image) Bytes() (n int64) {
	for _, f := range i.AllFiles() {
		n += f.Size
	}
	return n
}

// Epoch returns the newest epoch that the backup holds.
func (m *Manifest) Epoch() uint64 {
	switch {
	case len(m.Journal) > 0:
		return m.Journal[len(m.Journal)-1].Last
	case m.Head != nil:
		return m.Head.Epoch
	}
	return 0
}

// Files returns those of all images.
func (m *Manifest) Files() (all []File) {
	if m.Head != nil {
		all = m.Head.AllFiles()
	}
	for _, image := range m.Named {
		all = append(all, image.AllFiles()...)
	}
	return all
}

// Extend adds those of some consecutive parts that go beyond its epoch.
func (m *Manifest) Extend(parts ...Part) {
	for _, part := range parts {
		if part.Last > m.Epoch() {
			m.Journal = append(slices.Clip(m.Journal), part)
		}
	}
}

// Advance replaces the head, and drops the parts that the new one covers.
func (m *Manifest) Advance(head Image) {
	m.Head, m.Images = &head, m.Images+1
	m.Journal = slices.DeleteFunc(slices.Clone(m.Journal), func(p Part) bool { return p.Last <= head.Epoch })
}

func (m *Manifest) objects() (all []Object) {
	for _, f := range m.Files() {
		all = append(all, f.Object)
	}
	for _, part := range m.Journal {
		all = append(all, part.Object)
	}
	return all
}

func manifestKey(sequence uint64) string { return fmt.Sprintf("%s%020d", manifestsDir, sequence) }

func seal(body []byte) []byte {
	return fmt.Appendf(nil, "%s%s\n%08x\n%s", formatPrefix, formatVersion, crc32.Checksum(body, castagnoli), body)
}

func (m *Manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	return seal(body), err
}

func decodeManifest(data []byte) (*Manifest, error) {
	lines := bytes.SplitN(data, []byte{'\n'}, 3)
	if version, ok := strings.CutPrefix(string(lines[0]), formatPrefix); ok && version != formatVersion {
		return nil, fmt.Errorf("it has format %.20q, and this server reads format %s: use the release that wrote it", version, formatVersion)
	}
	m := new(Manifest)
	if len(lines) < 3 || !bytes.Equal(data, seal(lines[2])) || json.Unmarshal(lines[2], m) != nil || !m.valid() {
		return nil, ErrDamaged
	}
	return m, nil
}

var (
	validName = regexp.MustCompile(`^\w[\w.-]*$`)
	validKey  = regexp.MustCompile(`^(?:files|journal)/(\d+)-\w+-([\w.-]+)$`)
)

func (m *Manifest) valid() bool {
	if m.Head == nil {
		return len(m.Journal)+len(m.Named) == 0
	}
	through := m.Head.Epoch
	for _, part := range m.Journal {
		if part.First > through+1 || part.Last <= through {
			return false
		}
		through = part.Last
	}
	return !slices.ContainsFunc(m.Files(), func(f File) bool { return !validName.MatchString(f.Name) }) &&
		!slices.ContainsFunc(m.objects(), func(o Object) bool {
			return o != Object{} && (o.Size <= 0 || o.Size > maxObjectBytes || !validKey.MatchString(o.Key))
		})
}

// newestSequence returns 0 if a listing has no manifest.
func newestSequence(listing map[string]int64) (newest uint64) {
	for key := range listing {
		if sequence, err := strconv.ParseUint(strings.TrimPrefix(key, manifestsDir), 10, 64); err == nil && key == manifestKey(sequence) {
			newest = max(newest, sequence)
		}
	}
	return newest
}

// raceTries bounds how often a running server may get in between two requests.
const raceTries = 20

// Newest returns the newest manifest, or nil if there is no backup.
func Newest(ctx context.Context, s Store) (m *Manifest, err error) {
	for range raceTries {
		var listing map[string]int64
		if listing, err = s.List(ctx, manifestsDir); err != nil {
			return nil, err
		}
		sequence := newestSequence(listing)
		if sequence == 0 {
			return nil, checkUnused(ctx, s)
		}
		if m, err = readManifest(ctx, s, sequence); !errors.Is(err, ErrMissing) {
			break
		}
	}
	return m, err
}

// checkUnused keeps a backup that has lost its manifest from passing for none.
func checkUnused(ctx context.Context, s Store) error {
	listing, err := s.List(ctx, FilesDir)
	for key := range listing {
		if validKey.MatchString(key) {
			return Refuse("%s holds files of a backup, but its manifest is missing from %s: put that back, or name an empty place", s.URL(""), s.URL(manifestsDir))
		}
	}
	return err
}

func readManifest(ctx context.Context, s Store, sequence uint64) (*Manifest, error) {
	data, err := s.Get(ctx, manifestKey(sequence))
	if err != nil {
		return nil, err
	}
	m, err := decodeManifest(data)
	if err == nil && m.Sequence != sequence {
		err = ErrDamaged
	}
	if err != nil {
		return nil, Refuse("%s: %w", s.URL(manifestKey(sequence)), err)
	}
	return m, nil
}

// Check makes sure that all objects of a manifest exist, with the right sizes.
func Check(ctx context.Context, s Store, m *Manifest) error {
	listing, err := ListObjects(ctx, s)
	if err != nil {
		return err
	}
	for _, o := range m.objects() {
		if _, exists := listing[o.Key]; !o.in(listing) && exists {
			return fmt.Errorf("%s: %w", s.URL(o.Key), ErrDamaged)
		} else if !o.in(listing) {
			return fmt.Errorf("%s: %w", s.URL(o.Key), ErrMissing)
		}
	}
	return nil
}
