package filesource

import "testing"

func TestEachFileResumesItsOwnReading(t *testing.T) {
	first, second := &reading{file: new(file)}, &reading{file: new(file)}
	s := &scan{paused: []*reading{first, second}}
	for _, want := range []*reading{first, second} {
		if got := s.unpause(want.file); got != want {
			t.Errorf("got the reading %p, want %p", got, want)
		}
	}
}
