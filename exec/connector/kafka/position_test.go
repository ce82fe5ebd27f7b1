package kafka

import (
	"bytes"
	"testing"
)

func FuzzPosition(f *testing.F) {
	f.Add(position{Topic: "id", Offset: 7, Last: &mark{6, 2}, Stop: new(int64(9)), Halted: new(0)}.encode())
	f.Add([]byte(`{"Version":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := decodePosition(data)
		if err != nil {
			return
		}
		if again, err := decodePosition(p.encode()); err != nil || !bytes.Equal(again.encode(), p.encode()) {
			t.Errorf("%q reads back as %+v, %v", p.encode(), again, err)
		}
	})
}
