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

	changes []joinChange
	names   []byte
	byGroup []uint32 // numbers of changes
	ends    []uint32 // of each group in byGroup

	// The changes of the key at hand: all, and by sign.
	delta, removed, added []bag.Row

	decoded      []*vec.Vector // by input column
	fromKey      []*vec.Vector // the leading key columns, some of them only to be skipped
	fromPayload  []*vec.Vector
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
	return s
}

// record notes the rows of in, but for the skipped ones, as changes to their groups.
func (s *joinSide) record(in *vec.Batch, payload []*vec.Vector, groups []uint32, skipped vec.Bitmap) {
	names, changes := s.names, slices.Grow(s.changes, len(groups))
	for i, group := range groups {
		if skipped.Has(i) || in.Weights[i] == 0 {
			continue
		}
		start := len(names)
		names = s.appendRank(names, in, i)
		rank := len(names) - start
		names = vec.AppendRow(names, payload, i)
		changes = append(changes, joinChange{start, in.Weights[i], uint32(len(names) - start), uint32(rank), group})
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

// take makes a group the key at hand.
func (s *joinSide) take(group int) {
	var from uint32
	if group > 0 {
		from = s.ends[group-1]
	}
	s.delta, s.removed = s.delta[:0], s.removed[:0]
	for _, i := range s.byGroup[from:s.ends[group]] {
		c := &s.changes[i]
		s.delta = append(s.delta, bag.Row{Name: s.names[c.start : c.start+int(c.size)], Rank: int(c.rank), Weight: c.weight})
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

// forgetChanges keeps the memory only if it is about what a round takes, since
// one huge epoch should not be paid for ever.
func (s *joinSide) forgetChanges() {
	s.changes, s.names = s.changes[:0], s.names[:0]
	if cap(s.changes) > joinKeptRounds*joinRoundRows || cap(s.names) > joinKeptRounds*joinRoundBytes {
		s.changes, s.names, s.byGroup, s.ends, s.delta, s.removed, s.added = nil, nil, nil, nil, nil, nil, nil
	}
}

// decode appends a row to the decoded ones.
func (s *joinSide) decode(key []byte, r *bag.Row) {
	rest := key
	for _, v := range s.fromKey {
		rest = v.DecodeKey(rest)
	}
	vec.DecodeRow(s.fromPayload, r.Payload())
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
