package op

import (
	"slices"

	"freshet/exec/op/bag"
	"freshet/sql/vec"
)

// joinSide is one input of a view's join: its stored rows, its changes that are
// yet to be applied, and the decoded rows that waiting output refers to.
//
// A row's payload holds the columns that are read, but for those that its key
// spells out. So rows that differ in nothing that the join reads are one row.
type joinSide struct {
	joinInput
	table   *bag.Table
	payload []int
	sorted  bool       // a key's changes are consolidated, and so in order
	tally   *joinTally // only if watched, and the Condition decides

	encoder bag.Codec
	changes []joinChange
	names   []byte
	byGroup []uint32 // numbers of changes
	ends    []uint32 // of each group in byGroup

	// The changes of the key at hand: all, and by sign.
	delta, removed, added []bag.Row

	decoded      []*vec.Vector // by input column
	fromKey      []*vec.Vector // the leading key columns, some of them only to be skipped
	fromPayload  []*vec.Vector
	decoder      bag.Codec // into fromPayload
	decodedRows  int
	decodedBytes int
}

// joinChange is a changed row, whose name lies in joinSide.names.
type joinChange struct {
	start      int
	weight     int64
	size, rank uint32
	group      uint32
}

func newJoinSide(in joinInput) *joinSide {
	s := &joinSide{joinInput: in, decoded: in.newVectors(), payload: slices.Clone(in.read)}
	needed := 0
	for _, column := range in.key {
		if !in.types[column].Canonical() {
			break // nor can the columns after it be found
		}
		v := vec.New(in.types[column])
		if i := slices.Index(s.payload, column); i >= 0 {
			s.payload, s.decoded[column], needed = slices.Delete(s.payload, i, i+1), v, len(s.fromKey)+1
		}
		s.fromKey = append(s.fromKey, v)
	}
	s.fromKey = s.fromKey[:needed]
	for _, column := range s.payload {
		s.fromPayload = append(s.fromPayload, s.decoded[column])
	}
	s.decoder.Bind(s.fromPayload)
	return s
}

// record notes the rows of in, but for the skipped ones, as changes to their groups.
func (s *joinSide) record(in *vec.Batch, payload []*vec.Vector, groups []uint32, skipped vec.Bitmap) {
	s.encoder.Bind(payload)
	size := 0
	for _, v := range payload {
		size += v.Size()
	}
	names, changes := withRoom(s.names, 2*size), withRoom(s.changes, len(groups))
	for i, group := range groups {
		if skipped.Has(i) || in.Weights[i] == 0 {
			continue
		}
		start := len(names)
		if s.band >= 0 {
			names = s.appendRank(names, in, i)
		}
		rank := len(names) - start
		names = s.encoder.Append(names, i)
		changes = changes[:len(changes)+1]
		c := &changes[len(changes)-1]
		c.start, c.weight, c.size, c.rank, c.group = start, in.Weights[i], uint32(len(names)-start), uint32(rank), group
	}
	s.names, s.changes = names, changes
}

// sortByGroup prepares for take.
func (s *joinSide) sortByGroup(groups int) {
	s.ends = slices.Grow(s.ends[:0], groups+1)[:groups+1]
	clear(s.ends)
	for i := range s.changes {
		s.ends[s.changes[i].group+1]++
	}
	for g := range groups {
		s.ends[g+1] += s.ends[g]
	}
	s.byGroup = slices.Grow(s.byGroup[:0], len(s.changes))[:len(s.changes)]
	for i := range s.changes {
		next := &s.ends[s.changes[i].group]
		s.byGroup[*next] = uint32(i)
		*next++
	}
}

// members returns the numbers of a group's changes.
func (s *joinSide) members(group int) []uint32 {
	var from uint32
	if group > 0 {
		from = s.ends[group-1]
	}
	return s.byGroup[from:s.ends[group]]
}

// take makes a group the key at hand.
func (s *joinSide) take(group int) {
	members := s.members(group)
	s.delta, s.removed = slices.Grow(s.delta[:0], len(members))[:len(members)], s.removed[:0]
	for k, i := range members {
		c, r := &s.changes[i], &s.delta[k] // filled in place: copying a fresh struct stalls
		r.Name, r.Rank, r.Weight = s.names[c.start:c.start+int(c.size)], int(c.rank), c.weight
	}
	if !s.sorted {
		s.added = s.delta
		return
	}
	s.delta, s.added = bag.Consolidate(s.delta), s.added[:0]
	for _, r := range s.delta {
		if r.Weight < 0 {
			s.removed = append(s.removed, r)
		} else {
			s.added = append(s.added, r)
		}
	}
}

func (s *joinSide) forgetChanges() {
	if oversized(s.changes) || oversized(s.names) {
		s.delta, s.removed, s.added = nil, nil, nil // they point into names
	}
	s.changes, s.names, s.byGroup, s.ends = emptied(s.changes), emptied(s.names), emptied(s.byGroup), emptied(s.ends)
}

// oversized reports whether a buffer is large and was hardly used.
func oversized[T any](buffer []T) bool {
	return cap(buffer) > joinRoundRows && len(buffer) < cap(buffer)/64
}

// emptied keeps a buffer's memory unless it is oversized, so that one huge epoch
// is not paid for ever.
func emptied[T any](buffer []T) []T {
	if oversized(buffer) {
		return nil
	}
	return buffer[:0]
}

// withRoom doubles a buffer that lacks room for n more, where append would copy
// a large one five times as often.
func withRoom[T any](buffer []T, n int) []T {
	if cap(buffer)-len(buffer) >= n {
		return buffer
	}
	return slices.Grow(buffer, max(n, len(buffer)))
}

// decode appends a row to the decoded ones.
func (s *joinSide) decode(key []byte, r *bag.Row) {
	rest := key
	for _, v := range s.fromKey {
		rest = v.DecodeKey(rest)
	}
	s.decoder.Decode(r.Name[r.Rank:])
	s.decodedRows++
	s.decodedBytes += len(key) + len(r.Name)
}

func (s *joinSide) decodedFull() bool {
	return s.decodedRows >= vec.BatchRows || s.decodedBytes >= vec.BatchBytes
}

func (s *joinSide) forgetDecoded() {
	for _, v := range s.fromKey {
		v.Reset()
	}
	for _, v := range s.fromPayload {
		v.Reset()
	}
	s.decodedRows, s.decodedBytes = 0, 0
	if s.tally != nil {
		s.tally.decoded = s.tally.decoded[:0]
	}
}
