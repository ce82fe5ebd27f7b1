package generator

import (
	"context"
	"encoding/binary"
	"strconv"

	"freshet/exec/connector"
)

// loan is also the receipt.
type loan struct{ Start, Made, Due int64 }

func (s *scan) Lend(id string) []byte {
	i, _ := strconv.Atoi(id) // it is one of ours
	data, _ := binary.Append(nil, binary.LittleEndian, loan{s.start, s.partitions[i].made, s.partitions[i].due})
	return data
}

func (s *scan) Receipt(id string) []byte { return s.Lend(id) }

func (s *scan) Borrow(_ context.Context, id string, data []byte, _ bool) error {
	_, l, err := s.take(id, data)
	if err == nil {
		s.borrowed.Do(func() { s.start = l.Start })
	}
	return err
}

func (s *scan) Adopt(_ context.Context, id string, receipt []byte) (connector.Partition, error) {
	i, _, err := s.take(id, receipt)
	return s.report(i), err
}

func (s *scan) take(id string, data []byte) (i int, l loan, err error) {
	i, _ = strconv.Atoi(id) // it is one of ours
	if _, err = binary.Decode(data, binary.LittleEndian, &l); err == nil {
		s.partitions[i] = partition{l.Made, l.Due}
	}
	return i, l, err
}

func (*scan) Forget(string) {}
