package filesink

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"
)

const markerVersion = 1

// marker is what a folder remembers of its sink. It is stored as a line of JSON,
// then a line with the CRC-32 of the first.
type marker struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	Epoch   uint64 `json:"epoch"` // the last one committed
	Files   int64  `json:"files"` // how many were ever committed

	// Fence differs for each Open, where the volume needs that.
	Fence string `json:"fence,omitzero"`

	// The names of the last commit's file, if it had one.
	Hidden  string `json:"hidden,omitzero"`
	Visible string `json:"visible,omitzero"`
}

var (
	errDamaged = errors.New("it is damaged")
	errVersion = errors.New("its version is unknown")
)

func (m marker) encode() ([]byte, error) {
	line, err := json.Marshal(m)
	return []byte(string(line) + "\n" + checksum(string(line)) + "\n"), err
}

func checksum(line string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(line))), 16)
}

func decodeMarker(data []byte) (m marker, err error) {
	line, sum, _ := strings.Cut(string(data), "\n")
	switch err := json.Unmarshal([]byte(line), &m); {
	case err != nil || sum != checksum(line)+"\n":
		return marker{}, errDamaged
	case m.Version != markerVersion:
		return marker{}, errVersion
	case m.Hidden+m.Visible != "" && (!isName(m.Hidden, hiddenPrefix) || !isName(m.Visible, visiblePrefix)):
		return marker{}, errDamaged
	}
	return m, nil
}

// isName reports whether name is a prefix, an epoch and any extension.
func isName(name, prefix string) bool {
	rest, ok := strings.CutPrefix(name, prefix)
	epoch, _, _ := strings.Cut(rest, ".")
	return ok && len(epoch) == 20 && strings.Trim(epoch, "0123456789") == "" && filepath.Base(name) == name
}
