package filesource

import (
	"compress/gzip"
	"strings"
	"testing"

	"freshet/exec/connector"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func TestWhatIsCostlyToEnterIsNotLent(t *testing.T) {
	text := strings.Repeat(strings.Repeat(" ", 1022)+"1\n", (deepBytes+2<<20)/1024)
	var packed strings.Builder
	w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	r := newRig(t, ".", true)
	_, err := w.Write([]byte(text))
	r.must(err)
	r.must(w.Close())
	r.append("plain", text)
	r.append("packed", packed.String())
	r.must(r.poll())
	step := func(id string, budget int, wantLent bool) {
		t.Helper()
		var records connector.Records
		records.Rows = vec.NewBatch([]types.Type{types.Of(types.Int8)})
		p, err := r.scan.Read(t.Context(), id, budget, &records, func() {})
		r.must(err)
		if r.note(p); (r.scan.(connector.Lender).Lend(id) != nil) != wantLent {
			t.Errorf("%s at %d: want lent = %v", id, p.Offset, wantLent)
		}
	}
	step("plain", deepBytes+1<<20, true)
	step("packed", 1<<20, true)
	step("packed", deepBytes, false)
	r.scan.Close()
	r.scan = nil
	if r.must(r.poll()); r.scan.(connector.Lender).Lend("packed") == nil {
		t.Error("a file that any node must unpack again is not lent")
	}
}
