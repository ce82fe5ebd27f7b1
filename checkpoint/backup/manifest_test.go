package backup

import (
	"context"
	"errors"
	"path"
	"reflect"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/state/durable"
)

func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"ID":"a","Sequence":3,"Head":{"Epoch":2,"Files":[{"Name":"1.sst","Key":"files/1-a-1.sst","Size":9},{"Name":"marker"}]},` +
		`"Journal":[{"First":2,"Last":4,"Key":"journal/1-b-4","Size":3}],"Named":[{"Name":"../x","Epoch":1}]}`))
	f.Add([]byte(`{"Head":{"Files":[{"Name":"../1.sst","Key":"files/../../x","Size":-1}]}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = decodeManifest(body)
		Part{First: 1, Last: 2}.Records(body)
		m, err := decodeManifest(seal(body))
		if err != nil {
			return
		}
		for _, file := range m.Files() {
			if path.Dir(path.Join("dir", file.Name)) != "dir" || file.Size < 0 || file.Size > 0 && path.Dir(path.Dir(file.Key)) != "." {
				t.Fatalf("%+v leads out of its directory", file)
			}
		}
		data, err := m.encode()
		if err != nil {
			return // a time out of range
		}
		if again, err := decodeManifest(data); err != nil || again.Epoch() != m.Epoch() || !reflect.DeepEqual(again.objects(), m.objects()) {
			t.Fatalf("%s reads back as %+v, %v", data, again, err)
		}
		data[len(body)%len(data)] ^= 1
		if _, err := decodeManifest(data); err == nil {
			t.Fatalf("a flipped bit passes: %s", data)
		}
	})
}

func TestACollectedSequenceCannotBeCommittedAgain(t *testing.T) {
	s := Folder{vfs.NewMem(), "/backup"}
	if err := errors.Join(s.Prepare(), publish(t.Context(), s, &Manifest{Sequence: 2}), publish(t.Context(), s, &Manifest{Sequence: 3})); err != nil {
		t.Fatal(err)
	}
	for sequence, want := range map[uint64]error{2: errOvertaken, 3: errExists} {
		if err := publish(t.Context(), s, &Manifest{Sequence: sequence}); !errors.Is(err, want) {
			t.Errorf("sequence %d: got %v, want %v", sequence, err, want)
		}
	}
}

type unconditional struct{ Folder }

func (u unconditional) Create(ctx context.Context, key string, data []byte) error {
	return u.Put(ctx, key, durable.Bytes(data))
}

func TestAStoreWithoutConditionalWritesIsRefused(t *testing.T) {
	if _, _, err := TakeOver(t.Context(), unconditional{Folder{vfs.NewMem(), "/backup"}}); !Refused(err) {
		t.Fatalf("got %v", err)
	}
}
