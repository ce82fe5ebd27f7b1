package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"freshet/exec/cluster/roster"
	"freshet/exec/machine"
)

// firstTryPatience is how long a muster waits for a node that has no shards. In a new
// cluster it does so for more than one try, since the nodes have yet to check the backup.
const firstTryPatience = time.Second

// muster gives each parcel a host: the one that it had, unless that stays away for
// longer than the grace period.
func (r *reign) muster() (machine.Change, error) {
	placement, err := r.term.Placement(r.ctx)
	if err != nil {
		return machine.Change{}, err
	}
	r.members.update(func() { maps.Copy(r.members.drained, placement.Drained) })
	owners := make([]string, r.crew.Workers())
	copy(owners, placement.Owners)
	r.running.Go(r.usher)
	roll, present, err := r.awaitOwners(owners)
	if err != nil {
		return machine.Change{}, err
	}
	r.correctBlame(owners, roll)
	seats := roll.seats(present)
	if err := r.introduce(seats); err != nil {
		return machine.Change{}, err
	}

	takers := slices.DeleteFunc(slices.Clone(present), roll.isDrained)
	if len(takers) == 0 {
		takers = present
	}
	var moved []int
	var missing []string
	for parcel, owner := range owners {
		if slices.Contains(present, owner) {
			continue
		}
		if owners[parcel] = lightest(owners, takers); owner != "" {
			moved, missing = append(moved, parcel), append(missing, owner)
			r.failedOver[owner] = true
		}
	}
	if len(moved) > 0 {
		r.log.Warn().Strs("nodes", slices.Compact(slices.Sorted(slices.Values(missing)))).Msg("giving the shards of missing nodes to the others")
	}
	if err := r.crew.Deal(roll.seats(owners)); err != nil {
		return machine.Change{}, err
	}
	return r.change(moved, missing), r.record()
}

// correctBlame names an owner that has gone or restarted as the cause, in place of hearsay.
// A host that loses another ends too, and a third may report that first.
func (r *reign) correctBlame(owners []string, roll roll) {
	i := slices.IndexFunc(owners, func(name string) bool {
		g := roll.guests[name]
		return !g.seated() || g.Incarnation != r.processes[name]
	})
	if r.hearsay && i >= 0 {
		r.cause, r.hearsay = fmt.Sprintf("node %s was lost", owners[i]), false
		clear(r.troubled)
	}
}

// awaitOwners returns once each owner is either present or overdue.
func (r *reign) awaitOwners(owners []string) (_ roll, present []string, err error) {
	began := time.Now()
	for {
		s, changed := r.watch.look()
		roll := r.members.roll()
		present = roll.names(func(g *guest) bool { return !r.shunned[g.Name] })
		awaited := func(name string) bool {
			return name != "" && !roll.guests[name].seated() && time.Now().Before(r.deadline(s, name, began))
		}
		untried := func(m roster.Member) bool {
			g := roll.guests[m.Name]
			return !g.seated() && (g == nil || g.since.IsZero() || owners[0] == "") && time.Since(began) < firstTryPatience
		}
		if slices.Contains(present, r.Name()) && !slices.ContainsFunc(owners, awaited) && !slices.ContainsFunc(s.Members, untried) {
			return roll, present, nil
		}
		select {
		case <-changed:
		case <-roll.changed:
		case <-time.After(seatRetry):
		case <-r.ctx.Done():
			return roll, nil, context.Cause(r.ctx)
		}
	}
}

// deadline returns when the grace period of a node that is not seated ends.
func (r *reign) deadline(s sight, name string, mustering time.Time) time.Time {
	grace := r.config.Grace
	if _, listed := s.member(name); listed { // it may yet be dead, or out of reach
		return mustering.Add(grace)
	}
	// All nodes may be starting, or etcd may have been away and let all leases lapse.
	deadline := s.since.Add(grace)
	if lapsed := s.lapsed[name].Add(grace - r.config.Etcd.LeaseTimeout); lapsed.After(deadline) {
		return lapsed
	}
	return deadline
}

// record stores the placement, for the next reign.
func (r *reign) record() error {
	r.recording.Lock()
	defer r.recording.Unlock()
	roll := r.members.roll()
	maps.DeleteFunc(roll.drained, func(name, _ string) bool { return !roll.isDrained(name) })
	return r.term.Place(r.ctx, roster.Placement{Owners: r.owners(), Drained: roll.drained})
}
