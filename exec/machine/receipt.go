package machine

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"time"

	"freshet/state"
)

// ReceiptLife is how long a Receipt is kept.
const ReceiptLife = 24 * time.Hour

// Receipt says that a request was committed. It is part of the same epoch as the
// rows, so after a crash there are both or neither. The table of receipts has:
//
//	'k' key        the receipt as JSON
//	't' time, key  nothing; the order in which they expire
type Receipt struct {
	Key            []byte // who asked, and under which name
	Request        []byte // a digest of what was asked
	Rows, Rejected int64
	ClockMicros    int64 `json:",omitzero"` // set when it is stored
}

var receiptsID = state.TableID{Index: 9}

func receiptKey(key []byte) []byte { return append([]byte{'k'}, key...) }

func expiryKey(clockMicros int64, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{'t'}, uint64(max(0, clockMicros))), key...)
}

// Receipt returns the receipt that has a key, as of a record that is being drafted, or nil.
func (m *Machine) Receipt(draft *Record, key []byte) (found *Receipt, err error) {
	for i, r := range draft.Receipts {
		if bytes.Equal(r.Key, key) {
			return &draft.Receipts[i], nil
		}
	}
	table := m.receipts.Reader()
	defer table.Close()
	if err := getJSON(table, receiptKey(key), &found); err != nil || found == nil || draft.ClockMicros-found.ClockMicros > ReceiptLife.Microseconds() {
		return nil, err
	}
	return found, nil
}

// keepReceipts stores those of an epoch, and frees more old ones than it adds.
func (m *Machine) keepReceipts(e *epoch) error {
	if len(e.Receipts) == 0 {
		return nil
	}
	table, run, renewed := m.receipts.Reader(), new(state.Run), map[string]bool{}
	for _, r := range e.Receipts {
		var old Receipt
		if err := getJSON(table, receiptKey(r.Key), &old); err != nil {
			table.Close()
			return err
		}
		if old.Key != nil { // it has expired, and not yet been freed
			run.Delete(expiryKey(old.ClockMicros, r.Key))
		}
		r.ClockMicros, renewed[string(r.Key)] = e.ClockMicros, true
		data, _ := json.Marshal(r) // numbers and bytes cannot fail
		run.Put(receiptKey(r.Key), data)
		run.Put(expiryKey(r.ClockMicros, r.Key), []byte{0})
	}
	budget, head := 64+2*len(e.Receipts), len(expiryKey(0, nil))
	err := table.Scan(expiryKey(0, nil), expiryKey(e.ClockMicros-ReceiptLife.Microseconds(), nil), func(key, _ []byte) bool {
		if !renewed[string(key[head:])] {
			run.Delete(key)
			run.Delete(receiptKey(key[head:]))
		}
		budget--
		return budget > 0
	})
	table.Close()
	m.receipts.Apply(run)
	return err
}
