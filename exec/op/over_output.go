package op

import (
	"bytes"
	"cmp"
	"slices"

	"freshet/exec/op/frame"
	"freshet/exec/op/sorted"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

const (
	// stretchRowBytes is about what evaluation holds for a row, besides its values.
	stretchRowBytes = 64
	// maxStretchBytes bounds the rows that are evaluated together, so that their
	// values fit in vectors.
	maxStretchBytes = 2 * vec.MaxVectorBytes
	// keptStretchBytes is the largest stretch whose memory outlives its epoch.
	keptStretchBytes = 32 << 20
)

// overOutput evaluates a stretch of one partition, and emits outcomes. An outcome
// is the exact form of a row's results and, if one failed, the SQLSTATE and message.
type overOutput struct {
	Config
	codec     *sorted.Codec
	evaluator *frame.Evaluator
	key       []byte // of the partition at hand

	input      *vec.Batch // a row for each copy in the stretch, without weights
	results    *vec.Batch // of the rows [start, end) of input, likewise
	start, end int
	failed     []fn.RowError

	peakBytes     int // of any stretch
	stretchMemory reservation

	out          Emitter
	batch, lone  *vec.Batch
	difference   []sorted.Row
	pendingBytes int // in batch
}

func newOverOutput(c Config) (overOutput, error) {
	spec, columns, all := c.Node.Over, c.Inputs[0].Types(), c.Node.Types()
	evaluator, err := frame.New(spec, columns, c.Env)
	return overOutput{
		Config: c, codec: sorted.NewCodec(columns, spec.Partition, spec.By), evaluator: evaluator,
		input: vec.NewBatch(columns), results: vec.NewBatch(all[len(columns):]), batch: vec.NewBatch(all), lone: vec.NewBatch(all),
	}, err
}

// stretchBytes returns about how much memory it takes to evaluate rows.
func (o *overOutput) stretchBytes(rows []sorted.Row) (size int, err error) {
	for _, r := range rows {
		size += int(min(r.Weight, maxStretchBytes)) * (len(o.key) + len(r.Name) + stretchRowBytes)
		if size > maxStretchBytes {
			return 0, sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "a window function needs more than %d MiB of one partition at once", maxStretchBytes>>20).
				WithHint("Use PARTITION BY to make partitions smaller, or select fewer columns.")
		}
	}
	return size, nil
}

// begin makes rows the stretch at hand.
func (o *overOutput) begin(rows []sorted.Row, carry []byte) error {
	size, err := o.stretchBytes(rows)
	if err != nil {
		return err
	}
	o.peakBytes = max(o.peakBytes, size)
	if err := o.stretchMemory.cover(&o.Config, size); err != nil {
		return err
	}
	o.input.Reset()
	o.evaluator.Reset()
	for _, r := range rows {
		o.evaluator.Add(sorted.PeerKey(r.Name), int(r.Weight))
		for range r.Weight {
			o.codec.Decode(o.input.Cols, o.key, r.Name)
		}
	}
	o.evaluator.Begin(o.input.Cols, carry)
	o.start, o.end = 0, 0
	return nil
}

// compute gives results to a chunk of the rows [from, to).
func (o *overOutput) compute(from, to int) {
	o.start, o.end = from, min(from+o.evaluator.ChunkRows, to)
	o.results.Reset()
	o.failed = o.evaluator.Results(o.results.Cols, o.start, o.end, o.failed[:0])
}

// appendOutcome appends the outcome of a row. Rows come in order, and stop before end.
func (o *overOutput) appendOutcome(dst []byte, row, end int) []byte {
	if row >= o.end {
		o.compute(row, end)
	}
	dst = vec.AppendRow(dst, o.results.Cols, row-o.start)
	if len(o.failed) > 0 && o.failed[0].Row == row-o.start {
		err := sql.AsError(o.failed[0].Err)
		dst, o.failed = append(appendSized(dst, []byte(err.Code)), err.Message...), o.failed[1:]
	}
	return dst
}

// emitDifference emits the change from one list of a row's outcomes to another.
func (o *overOutput) emitDifference(name, before, after []byte) error {
	if bytes.Equal(before, after) {
		return nil
	}
	o.difference = appendOutcomes(appendOutcomes(o.difference[:0], before, -1), after, 1)
	o.difference = sorted.Net(o.difference)
	slices.SortFunc(o.difference, func(a, b sorted.Row) int { return cmp.Compare(a.Weight, b.Weight) }) // retractions first
	for _, r := range o.difference {
		if err := o.emit(name, r.Name, r.Weight); err != nil {
			return err
		}
	}
	return nil
}

func appendOutcomes(dst []sorted.Row, list []byte, sign int64) []sorted.Row {
	for len(list) > 0 {
		var r sorted.Row
		r.Weight, list = takeCount(list)
		r.Name, list = takeSized(list)
		r.Weight *= sign
		dst = append(dst, r)
	}
	return dst
}

func (o *overOutput) emit(name, outcome []byte, weight int64) error {
	b := o.batch
	o.codec.Decode(b.Cols, o.key, name)
	failure := vec.DecodeRow(b.Cols[len(o.input.Cols):], outcome)
	if b.Weights = append(b.Weights, weight); len(failure) > 0 {
		o.lone.Reset()
		o.lone.AppendFrom(b, b.Len()-1, weight)
		b.Truncate(b.Len() - 1)
		code, message := takeSized(failure)
		return o.RowError(o.lone, 0, sql.Errorf(sql.Code(code), sql.NoPos, "%s", message))
	}
	if o.pendingBytes += len(o.key) + len(name) + len(outcome); b.Len() < vec.BatchRows && o.pendingBytes < vec.BatchBytes {
		return nil
	}
	return o.flush()
}

func (o *overOutput) flush() error {
	o.pendingBytes = 0
	return cmp.Or(flush(o.batch, o.out), o.interrupted())
}
