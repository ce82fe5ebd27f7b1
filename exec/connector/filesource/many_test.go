package filesource

import (
	"context"
	"fmt"
	"os"
	"testing"

	"freshet/exec/connector"
)

func TestFinishedFilesShareAPartition(t *testing.T) {
	const files = 5 * shelfFiles
	for _, follow := range []bool{true, false} {
		r := newRig(t, "in", follow)
		r.ahead = 2 * quietAfter
		var all []int64
		for i := range int64(files) {
			r.append(fmt.Sprintf("in/%05d", i), fmt.Sprintln(i))
			all = append(all, i)
		}
		r.expect(all...)
		r.must(r.scan.(connector.Refresher).Refresh(t.Context()))
		r.expect()
		stored := 0
		for _, p := range r.partitions {
			stored += len(p.ID) + len(p.Position)
		}
		if len(r.partitions) != shelfFiles+4 || stored > 50*files {
			t.Errorf("%d partitions in %d bytes", len(r.partitions), stored)
		}

		r.restarts = true
		if r.expect(); !follow {
			continue
		}
		r.append("in/00003", "-1\n")
		r.rename("in/00004", "in/renamed")
		for i := shelfFiles; i < 2*shelfFiles; i++ {
			r.must(os.Remove(r.path(fmt.Sprintf("in/%05d", i))))
		}
		r.expect(-1)
		if r.expect(); len(r.partitions) != shelfFiles+5 || r.lost > 0 {
			t.Errorf("%d partitions, %d lost", len(r.partitions), r.lost)
		}
	}
}

func TestGlanceSeesGrowthAndRotation(t *testing.T) {
	r := newRig(t, "in", true)
	r.append("in/a", "1\n")
	r.expect(1)
	sc := r.scan.(*scan)
	if r.append("in/a", "2\n"); !sc.glance(t.Context()) || sc.files["in/a"].Size != 4 {
		t.Errorf("the file is seen as %+v", sc.files["in/a"].mark)
	}
	if r.rename("in/a", "in/b"); sc.glance(t.Context()) {
		t.Error("a rename needs a survey")
	}
}

// forgetful is a store of sealed files that can list too little.
type forgetful struct {
	store
	blind bool
}

func (*forgetful) sealed() bool                                           { return true }
func (*forgetful) findMoved([]*file, listing) (map[identity]entry, error) { return nil, nil }

func (f *forgetful) list(ctx context.Context) (listing, error) {
	if f.blind {
		return listing{}, nil
	}
	return f.store.list(ctx)
}

func TestObjectMissingFromAListingIsNotReadAgain(t *testing.T) {
	r := newRig(t, "in", true)
	objects := &forgetful{store: r.source.(*source).store}
	r.source.(*source).store = objects
	r.append("in/a", "1")
	r.expect(1)
	objects.blind = true
	r.expect()
	objects.blind = false
	r.expect()
	objects.blind = true
	r.expect()
	r.ahead = 2 * awaitFinished
	if r.expect(); len(r.partitions) > 0 {
		t.Errorf("still known: %v", r.partitions)
	}
}

func TestUnreadObjectMissingFromAListingIsWaitedFor(t *testing.T) {
	r := newRig(t, "in", true)
	objects := &forgetful{store: r.source.(*source).store}
	r.source.(*source).store = objects
	r.append("in/a", "1")
	r.expect(1)
	poll := func() error {
		r.must(r.scan.(*scan).Refresh(t.Context()))
		_, err := r.scan.Poll(t.Context())
		return err
	}
	r.append("in/b", "2")
	r.must(poll())
	if objects.blind = true; poll() == nil {
		t.Error("it was given up")
	}
}
