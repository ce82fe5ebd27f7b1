package filesource

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"

	"freshet/exec/connector"
)

const (
	// shelfFiles is how many files a shelf starts with, and how many finished ones
	// stay off the shelves.
	shelfFiles = 256

	// shelfMark starts the ID of a shelf. No file's does, since that is quoted.
	shelfMark = `\shelf`
)

// shelf is one partition that stands for many files, which are read to their end
// and hold no watermark. So a folder of rotated files has few partitions, and
// their positions take few bytes. A file that changes leaves its shelf.
//
// Its position is a version byte, then compressed with S2 the ID and the position
// of each file, each after its length as a uvarint.
type shelf struct {
	id      string
	files   []*file // in order; also those that have left since it was reported
	changed bool
}

// shelve puts finished files on new shelves, and reports that their partitions are gone.
func (s *scan) shelve(finished []*file) (gone []connector.Partition) {
	if len(finished) < 2*shelfFiles {
		return nil
	}
	slices.SortFunc(finished, func(a, b *file) int { return cmp.Compare(a.id, b.id) })
	for ; len(finished) >= 2*shelfFiles; finished = finished[shelfFiles:] {
		sh := &shelf{files: slices.Clone(finished[:shelfFiles]), changed: true}
		for n := len(s.shelves); sh.id == "" || s.shelves[sh.id] != nil; n++ {
			sh.id = shelfMark + strconv.Itoa(n)
		}
		s.shelves[sh.id] = sh
		for _, f := range sh.files {
			f.shelf = sh
			delete(s.loose, f.id)
			gone = append(gone, connector.Partition{ID: f.id, Phase: connector.Gone, Offset: f.Offset})
		}
	}
	return gone
}

func (s *scan) unshelve(f *file) {
	if f.shelf != nil {
		f.shelf.changed, f.shelf, s.loose[f.id] = true, nil, f
	}
}

// reportShelves appends the shelves that have changed.
func (s *scan) reportShelves(changed []connector.Partition) []connector.Partition {
	for id, sh := range s.shelves {
		if !sh.changed {
			continue
		}
		sh.files, sh.changed = slices.DeleteFunc(sh.files, func(f *file) bool { return f.shelf != sh }), false
		if len(sh.files) == 0 {
			delete(s.shelves, id)
			changed = append(changed, connector.Partition{ID: id, Phase: connector.Gone, Ordered: s.ordered})
			continue
		}
		name := fmt.Sprintf("%d files from %s to %s", len(sh.files), sh.files[0].name, sh.files[len(sh.files)-1].name)
		changed = append(changed, connector.Partition{ID: id, Name: name, Position: sh.encode(), Phase: s.finalPhase(), Ordered: s.ordered})
	}
	return changed
}

func (s *scan) finalPhase() connector.Phase {
	if s.follow {
		return connector.Quiet
	}
	return connector.Ended
}

func (sh *shelf) encode() []byte {
	var plain []byte
	for _, f := range sh.files {
		plain = append(binary.AppendUvarint(plain, uint64(len(f.id))), f.id...)
		position := f.encode()
		plain = append(binary.AppendUvarint(plain, uint64(len(position))), position...)
	}
	return append([]byte{positionVersion}, s2.EncodeBetter(nil, plain)...)
}

// restore adds the file or the shelf that has a stored position.
func (s *scan) restore(id string, stored []byte) error {
	if !strings.HasPrefix(id, shelfMark) {
		f := &file{id: id}
		s.files[id], s.loose[id] = f, f
		return f.decode(stored)
	}
	if len(stored) == 0 || stored[0] != positionVersion {
		return errPosition
	}
	plain, err := s2.Decode(nil, stored[1:])
	if err != nil {
		return errPosition
	}
	sh := &shelf{id: id, changed: true}
	s.shelves[id] = sh
	for len(plain) > 0 {
		name, rest, _ := cutSized(plain)
		position, rest, ok := cutSized(rest)
		f := &file{id: string(name), shelf: sh}
		if plain = rest; !ok || f.decode(position) != nil {
			return errPosition
		}
		f.reported = report{f.mark, f.name, s.finalPhase()}
		s.files[f.id], sh.files = f, append(sh.files, f)
	}
	return nil
}

func cutSized(data []byte) (part, rest []byte, ok bool) {
	length, size := binary.Uvarint(data)
	if size <= 0 || length > uint64(len(data)-size) {
		return nil, nil, false
	}
	return data[size:][:length], data[size:][length:], true
}
