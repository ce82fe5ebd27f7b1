package op

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"freshet/exec/op/bag"
	"freshet/exec/op/timed"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/vec"
	"freshet/state"
)

var errUnusableAnswer = sql.Errorf(sql.DataException, sql.NoPos, "the lookup table's answer for the key of this row is malformed")

// externalLookup pairs each left row with the first answer for its key that comes
// in its own epoch or a later one.
//
// It stores the left rows until then. Each shard is one key of an ordered table,
// with an item for each block of rows:
//
//	key, serial number -> epoch (uvarint), then each row's weight (varint) and exact form
type externalLookup struct {
	timeJoin
	waitlist
	outcome int
	blocks  *state.Ordered

	answers  map[string]answer // of the running epoch
	answered []string          // their keys

	whole   bag.Codec  // of the batch at hand
	open    vec.Bitmap // its rows that wait or are left out
	woken   *vec.Batch
	block   []byte
	members []uint32
}

type answer struct {
	outcome plan.Outcome
	payload []byte
}

func newExternalLookup(c Config, spec *plan.LookupJoin) (Operator, error) {
	id, err := c.table(plan.WaitingTable)
	if err != nil {
		return nil, err
	}
	j := &externalLookup{
		waitlist: newWaitlist(c.Node.Marks, spec.LeftKey), outcome: spec.External.Outcome, blocks: c.Store.Ordered(id, c.Owner),
		answers: map[string]answer{}, woken: vec.NewBatch(c.Inputs[leftSide].Types()),
	}
	if err := j.init(c, &spec.Join); err != nil {
		return nil, err
	}
	return j, j.load()
}

// load lists the rows that an earlier instance has left waiting.
func (j *externalLookup) load() (err error) {
	for _, shard := range timed.OwnShards(j.Owner) {
		err = errors.Join(err, j.blocks.Ascend(timed.ShardKeys()[shard], nil, func(name, block []byte) bool {
			epoch := j.wake(block)
			j.members = survivors(j.members[:0], j.woken.Len(), nil)
			j.enlist(name[:len(name)-state.SerialBytes], j.woken, j.members, epoch, len(block))
			j.woken.Reset()
			return true
		}))
	}
	return err
}

// wake decodes the rows of a block, and returns the epoch in which they came.
func (j *externalLookup) wake(block []byte) uint64 {
	epoch, n := binary.Uvarint(block)
	for block = block[n:]; len(block) > 0; {
		weight, n := binary.Varint(block)
		j.woken.Weights, block = append(j.woken.Weights, weight), vec.DecodeRow(j.woken.Cols, block[n:])
	}
	return epoch
}

func (j *externalLookup) EndEpoch(out Emitter) error {
	j.output.out, j.fresh = out, nil
	left, right := j.sides[leftSide].held, j.sides[rightSide].held
	defer func() {
		left.reset()
		right.reset()
		clear(j.answers)
		j.answered = nil
	}()
	for _, b := range right.batches {
		j.noteAnswers(b)
	}
	for _, key := range j.answered {
		if !j.strike(key) {
			continue
		}
		if err := j.resume([]byte(key)); err != nil {
			return err
		}
	}
	if j.woken.Len() > 0 {
		if err := flush(j.woken, j.probe); err != nil {
			return err
		}
	}
	return left.each(j.probe)
}

func (j *externalLookup) noteAnswers(b *vec.Batch) {
	s := j.sides[rightSide]
	s.groups.group(&s.joinInput, b, nil, 0)
	s.bindPayload(b)
	for i, rows := range s.groups.members {
		key := string(s.groups.keys[i])
		j.answers[key] = answer{plan.Outcome(b.Cols[j.outcome].Ints[rows[0]]), s.encoder.Append(nil, int(rows[0]))}
		j.answered = append(j.answered, key)
	}
}

// resume takes the rows of an answered key out of the table.
func (j *externalLookup) resume(key []byte) error {
	shard := timed.ShardKeys()[state.ShardOf(key)]
	for from := key; ; {
		var names [][]byte
		err := j.blocks.Ascend(shard, from, func(name, block []byte) bool {
			if !bytes.HasPrefix(name, key) {
				return false
			}
			j.wake(block)
			names = append(names, slices.Clone(name))
			return !j.woken.Full()
		})
		for i := 0; i < len(names) && err == nil; i++ {
			from, err = names[i], j.blocks.Delete(shard, names[i])
		}
		if err != nil || !j.woken.Full() {
			return err
		}
		if err := flush(j.woken, j.probe); err != nil {
			return err
		}
	}
}

// probe joins the rows of b whose keys are answered, and makes the others wait.
func (j *externalLookup) probe(b *vec.Batch) error {
	s := j.sides[leftSide]
	s.groups.group(&s.joinInput, b, nil, 0)
	j.begin(leftSide, b)
	j.whole.Bind(b.Cols)
	j.open = j.open[:0]
	err := s.groups.each(func(key []byte, rows []uint32) error {
		switch a, answered := j.answers[string(key)]; {
		case !answered:
			return j.wait(key, rows)
		case a.outcome == plan.Present:
			return j.meet(rows, key, a.payload, 1)
		case a.outcome == plan.Unusable:
			return j.leaveOut(rows)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.finish(j.open)
}

func (j *externalLookup) wait(key []byte, rows []uint32) error {
	j.block = binary.AppendUvarint(j.block[:0], j.Epoch.Number)
	for _, row := range rows {
		j.open.Set(int(row))
		j.block = j.whole.Append(binary.AppendVarint(j.block, j.batch.Weights[row]), int(row))
	}
	j.enlist(key, j.batch, rows, j.Epoch.Number, len(j.block))
	return j.blocks.Append(timed.ShardKeys()[state.ShardOf(key)], key, j.block)
}

func (j *externalLookup) leaveOut(rows []uint32) error {
	for _, row := range rows {
		j.open.Set(int(row))
		if err := j.RowError(j.batch, int(row), errUnusableAnswer); err != nil {
			return err
		}
	}
	return nil
}
