package format

import (
	"strconv"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/vec"
	"freshet/state/keyset"
)

// keyedOutput pairs a retraction with the insertion that has its key, and writes
// one record for each key that an epoch changes. As an upsert, where a null row
// deletes the key:
//
//	{"epoch":7,"key":{...},"row":{...}}
//
// In Debezium's envelope, where op is c, u or d and a missing side is null:
//
//	{"before":{...},"after":{...},"op":"u","source":{"epoch":7}}
//
// A retraction waits in memory for its insertion or the end of the epoch. Debezium
// also takes rows without a key, whose changes are never paired.
type keyedOutput struct {
	objectPerLine
	upsert, keyed bool
	key, row      jsonObject

	retracted keyset.Set
	waiting   []waitingDelete // by the number of the key
	objects   []byte

	keyCols []*vec.Vector
	buf     []byte
}

// waitingDelete is where in objects a retracted row is, or for an upsert its key.
type waitingDelete struct {
	start, end int
	replaced   bool
}

var jsonNull = []byte("null")

func newKeyedOutput(sink *catalog.Relation, upsert bool, primaryKey string, keyGiven bool, zone *time.Location) (Output, error) {
	key := sink.Key
	if keyGiven {
		var err error
		if key, err = sinkKey(sink, primaryKey); err != nil {
			return nil, err
		}
	}
	if upsert && !sink.Keyed {
		return nil, unsupportedOutput("FORMAT UPSERT needs rows that have a key").
			WithHint("Select all of the GROUP BY or primary key columns, or use FORMAT CHANGELOG.")
	}
	return &keyedOutput{
		upsert: upsert, keyed: sink.Keyed,
		key: newJSONObject(sink, key, zone), row: newJSONObject(sink, allColumns(sink), zone),
	}, nil
}

func (o *keyedOutput) AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error) {
	o.keyCols = changes.Pick(o.keyCols[:0], o.key.columns)
	for i, weight := range changes.Weights {
		start := len(dst)
		switch {
		case weight >= 0:
			dst = o.appendInsertion(dst, epoch, changes, i)
		case o.keyed:
			o.hold(changes, i)
			continue
		default:
			o.buf = o.row.append(o.buf[:0], changes, i)
			dst = o.appendDelete(dst, epoch, o.buf)
		}
		dst = repeatRecord(dst, start, weight)
	}
	return dst, nil
}

func (o *keyedOutput) hold(changes *vec.Batch, i int) {
	o.buf = vec.AppendKey(o.buf[:0], o.keyCols, i)
	if _, added := o.retracted.Add(o.buf); !added {
		return
	}
	object, start := &o.row, len(o.objects)
	if o.upsert {
		object = &o.key
	}
	o.objects = object.append(o.objects, changes, i)
	o.waiting = append(o.waiting, waitingDelete{start: start, end: len(o.objects)})
}

// replace returns the object that waits under the key of row i, or nil.
func (o *keyedOutput) replace(i int) []byte {
	o.buf = vec.AppendKey(o.buf[:0], o.keyCols, i)
	id, ok := o.retracted.Find(o.buf)
	if !ok {
		return nil
	}
	o.waiting[id].replaced = true
	return o.objects[o.waiting[id].start:o.waiting[id].end]
}

func (o *keyedOutput) appendInsertion(dst []byte, epoch uint64, changes *vec.Batch, i int) []byte {
	old := o.replace(i)
	o.buf = o.row.append(o.buf[:0], changes, i)
	switch split := len(o.buf); {
	case o.upsert:
		o.buf = o.key.append(o.buf, changes, i)
		if key := o.buf[split:]; old != nil && string(old) != string(key) {
			// To a reader that compares text, 1.0 and 1.00 are two keys.
			dst = appendUpsert(dst, epoch, old, jsonNull)
		}
		return appendUpsert(dst, epoch, o.buf[split:], o.buf[:split])
	case old == nil:
		return appendDebezium(dst, epoch, jsonNull, o.buf, 'c')
	}
	return appendDebezium(dst, epoch, old, o.buf, 'u')
}

func (o *keyedOutput) appendDelete(dst []byte, epoch uint64, object []byte) []byte {
	if o.upsert {
		return appendUpsert(dst, epoch, object, jsonNull)
	}
	return appendDebezium(dst, epoch, object, jsonNull, 'd')
}

func (o *keyedOutput) EndEpoch(dst []byte, epoch uint64) ([]byte, error) {
	for _, w := range o.waiting {
		if !w.replaced {
			dst = o.appendDelete(dst, epoch, o.objects[w.start:w.end])
		}
	}
	o.Reset()
	return dst, nil
}

func (o *keyedOutput) Reset() {
	o.retracted.Reset()
	o.waiting, o.objects = o.waiting[:0], o.objects[:0]
	if cap(o.objects) > vec.BatchBytes {
		o.waiting, o.objects = nil, nil
	}
}

func appendUpsert(dst []byte, epoch uint64, key, row []byte) []byte {
	dst = strconv.AppendUint(append(dst, `{"epoch":`...), epoch, 10)
	dst = append(append(dst, `,"key":`...), key...)
	dst = append(append(dst, `,"row":`...), row...)
	return append(dst, "}\n"...)
}

func appendDebezium(dst []byte, epoch uint64, before, after []byte, op byte) []byte {
	dst = append(append(dst, `{"before":`...), before...)
	dst = append(append(dst, `,"after":`...), after...)
	dst = append(append(dst, `,"op":"`...), op)
	dst = strconv.AppendUint(append(dst, `","source":{"epoch":`...), epoch, 10)
	return append(dst, "}}\n"...)
}
