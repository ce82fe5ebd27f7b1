package filesource

import (
	"encoding/binary"
	"io"

	"github.com/zeebo/xxh3"

	"freshet/sql"
)

// position is what is stored of a file: a version byte, then mark in little
// endian, the length of the name as a uvarint, the name, and the decoder's context.
type position struct {
	mark
	name    string
	context []byte
}

const positionVersion = 1

var errPosition = sql.Errorf(sql.DataCorrupted, sql.NoPos, "the stored position is damaged or of an unknown version")

type mark struct {
	Identity    identity
	Offset      int64
	Size        int64  // as last seen; a bounded source reads no further
	Fingerprint uint64 // of the bytes before Offset, if there are any
}

// fingerprintBytes is how much a fingerprint covers at each end of what was read.
const fingerprintBytes = 1024

func (p *position) encode() []byte {
	stored, _ := binary.Append([]byte{positionVersion}, binary.LittleEndian, &p.mark) // a mark has a fixed size
	stored = binary.AppendUvarint(stored, uint64(len(p.name)))
	return append(append(stored, p.name...), p.context...)
}

func (p *position) decode(stored []byte) error {
	if len(stored) == 0 || stored[0] != positionVersion {
		return errPosition
	}
	size, err := binary.Decode(stored[1:], binary.LittleEndian, &p.mark)
	if err != nil || p.Offset < 0 || p.Offset > p.Size {
		return errPosition
	}
	name, context, ok := cutSized(stored[1+size:])
	if !ok {
		return errPosition
	}
	p.name, p.context = string(name), append([]byte(nil), context...) // nil for a file that is not begun
	return nil
}

// fingerprint hashes both ends of the bytes before offset. It fails with
// ErrStale if the file is shorter.
func fingerprint(in io.ReaderAt, offset int64) (uint64, error) {
	if offset == 0 {
		return 0, nil
	}
	var ends [2 * fingerprintBytes]byte
	size := min(offset, fingerprintBytes)
	if _, err := in.ReadAt(ends[:size], 0); err != nil {
		return 0, err
	}
	_, err := in.ReadAt(ends[size:2*size], offset-size)
	return xxh3.Hash(ends[:2*size]), err
}
