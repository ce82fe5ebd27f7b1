package filesource

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"freshet/exec/connector"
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
	damaged := sql.Errorf(sql.DataCorrupted, sql.NoPos, "the stored position is damaged or of an unknown version")
	if len(stored) == 0 || stored[0] != positionVersion {
		return damaged
	}
	size, err := binary.Decode(stored[1:], binary.LittleEndian, &p.mark)
	if err != nil || p.Offset < 0 || p.Offset > p.Size {
		return damaged
	}
	rest := stored[1+size:]
	length, size := binary.Uvarint(rest)
	if size <= 0 || length > uint64(len(rest)-size) {
		return damaged
	}
	p.name, p.context = string(rest[size:][:length]), slices.Clone(rest[size:][length:])
	return nil
}

// fingerprint hashes both ends of the bytes before offset. It fails with
// ErrStale if the file is shorter.
func fingerprint(in *os.File, offset int64) (uint64, error) {
	if offset == 0 {
		return 0, nil
	}
	var ends [2 * fingerprintBytes]byte
	size := min(offset, fingerprintBytes)
	if err := readAt(in, ends[:size], 0); err != nil {
		return 0, err
	}
	err := readAt(in, ends[size:2*size], offset-size)
	return xxh3.Hash(ends[:2*size]), err
}

func readAt(in *os.File, dst []byte, offset int64) error {
	_, err := in.ReadAt(dst, offset)
	switch {
	case errors.Is(err, io.EOF):
		return connector.ErrStale
	case err != nil:
		return connector.FileError(err)
	}
	return nil
}
