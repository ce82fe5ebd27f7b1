package bag

import (
	"bytes"
	"encoding/binary"
)

const (
	numberBytes = 8

	// blockBytes ends a block. It bounds what a scan reads in vain for each row
	// that it wants.
	blockBytes = 8 << 10

	// A block grows by being rewritten up to this size, beyond which the garbage
	// costs more than another item.
	maxRewriteBytes = 128
)

func (t *Table) addBlocks(key []byte, rows []Row) error {
	for len(rows) > 0 {
		block, n := t.value[:0], 0
		for ; n < len(rows) && len(block) < blockBytes; n++ {
			if rows[n].Weight < 0 {
				return errAbsent
			}
			block = appendPacked(block, &rows[n])
		}
		t.value = block
		if err := t.putBlock(key, rows[n-1].Name[:rows[n-1].Rank]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// putBlock stores t.value after the blocks that have the same rank, or in the
// last of them.
func (t *Table) putBlock(key, rank []byte) error {
	var number uint64
	t.name = append(append(t.name[:0], rank...), 0xff)
	err := t.items.Descend(key, t.name, func(name, block []byte) bool {
		if bytes.HasPrefix(name, rank) {
			number = binary.BigEndian.Uint64(name[len(rank):])
			if len(block)+len(t.value) <= maxRewriteBytes {
				t.value = append(t.value, block...)
			} else {
				number++
			}
		}
		return false
	})
	if err != nil {
		return err
	}
	t.name = binary.BigEndian.AppendUint64(t.name[:len(rank)], number)
	return t.items.Put(key, t.name, t.value)
}

func appendPacked(block []byte, r *Row) []byte {
	if size := uint64(len(r.Name)) << 1; r.Weight == 1 {
		block = binary.AppendUvarint(block, size)
	} else {
		block = binary.AppendUvarint(binary.AppendUvarint(block, size|1), uint64(r.Weight))
	}
	if r.Rank > 0 {
		block = binary.AppendUvarint(block, uint64(r.Rank))
	}
	return append(block, r.Name...)
}

func scanBlock(block []byte, ranked bool, from, to []byte, visit func(Row) error) error {
	for len(block) > 0 {
		head, r := take(&block), Row{Weight: 1}
		if head&1 != 0 {
			r.Weight = int64(take(&block))
		}
		if ranked {
			r.Rank = int(take(&block))
		}
		r.Name, block = block[:head>>1], block[head>>1:]
		if ranked && (bytes.Compare(r.Name, from) < 0 || to != nil && bytes.Compare(r.Name, to) >= 0) {
			continue
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}
