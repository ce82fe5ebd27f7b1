package exec

import (
	"bytes"
	"context"

	"freshet/exec/edit"
	"freshet/exec/machine"
	"freshet/sql"
)

// Receipt is the outcome of a commit that has a key.
type Receipt = machine.Receipt

// ErrKeyReused says that another request has been committed under the same key.
var ErrKeyReused = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "the idempotency key has been used for a different request").
	WithHint("Give each request its own key, and repeat it only to retry that request.")

// CommitOnce is Commit, unless a commit with the same key has succeeded within
// machine.ReceiptLife. It then writes nothing, and returns that one's receipt.
//
// Failure is the error that the transaction has met, if any. It counts only if
// this is no retry, since a retry is apt to collide with its own rows.
func (t *Txn) CommitOnce(ctx context.Context, receipt Receipt, failure error, notice func(sql.Notice)) (_ Receipt, repeated bool, err error) {
	defer t.Rollback()
	if ctx.Err() != nil {
		return receipt, false, context.Cause(ctx)
	}
	var rejections []edit.Rejection
	err = t.engine.submit(&request{run: func(d *draft) error {
		earlier, err := d.loop.machine.Receipt(d.record, receipt.Key)
		switch {
		case err != nil:
			return err
		case earlier != nil && !bytes.Equal(earlier.Request, receipt.Request):
			return ErrKeyReused
		case earlier != nil:
			receipt, repeated = *earlier, true
			return nil
		case failure != nil:
			return failure
		}
		if rejections, err = d.commit(t.writes); err != nil {
			return err
		}
		for _, r := range rejections {
			receipt.Rejected += r.Rows
		}
		d.record.Receipts = append(d.record.Receipts, receipt)
		return nil
	}})
	if err == nil {
		warnOfRejections(rejections, notice)
	}
	return receipt, repeated, err
}
