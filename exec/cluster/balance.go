package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/exec/cluster/crew"
	"freshet/exec/machine"
)

const (
	// A receiver fetches a parcel's checkpoints until one has added little, so that
	// it starts with nearly all of it.
	settledBytes   = 8 << 20
	prefetchRounds = 3

	balanceInterval = 250 * time.Millisecond
)

// introduce connects seats with each other.
func (r *reign) introduce(seats []*crew.Seat) error {
	ctx, cancel := context.WithTimeoutCause(r.ctx, 2*r.config.Etcd.LeaseTimeout, &crew.Loss{Node: r.Name(), Cause: errors.New("the nodes do not reach each other")})
	defer cancel()
	if err := r.crew.Introduce(ctx, seats); err != nil {
		return err
	}
	r.members.admit(seats)
	for name, g := range r.members.roll().guests {
		if g.introduced {
			r.processes[name] = g.Incarnation
		}
	}
	return nil
}

// balance takes in new nodes and moves parcels, one at a time, until the reign closes.
func (r *reign) balance() {
	var under *rebalance
	balkedAt := map[string]time.Time{}
	for r.closing.Err() == nil {
		roll := r.welcome()
		owners := r.owners()
		parcel, to, ok := nextMove(owners, r.takers(roll, balkedAt), roll.isDrained)
		if ok {
			if under == nil {
				under = &rebalance{began: time.Now(), Change: machine.Change{Rebalance: true}}
			}
			if roll.isDrained(owners[parcel]) {
				under.because(owners[parcel], "is drained")
			} else {
				under.because(to, "has joined")
			}
			err := r.move(under, parcel, roll.guests[to].seat)
			if err != nil && r.closing.Err() == nil {
				balkedAt[to] = time.Now()
				r.log.Warn().Err(err).Str("node", to).Msg("could not move shards, and will try again")
			} else if err == nil {
				continue
			}
		}
		if under != nil && under.Shards > 0 && r.closing.Err() == nil {
			r.log.Info().Str("cause", under.Cause).Int("shards", under.Shards).Int64("bytes", under.Bytes).Dur("longest_pause", under.Pause).Msg("rebalanced")
			r.engine.NoteRebalance(under.began, under.Change)
		}
		under = nil
		r.members.settle(roll)
		select {
		case <-roll.changed:
		case <-time.After(balanceInterval):
		case <-r.closing.Done():
		}
	}
}

// welcome introduces the nodes that have come since the muster, and returns the roll.
func (r *reign) welcome() roll {
	roll := r.members.roll()
	for _, name := range roll.names(func(g *guest) bool { return !g.introduced }) {
		now := r.members.roll()
		seat := roll.guests[name].seat
		if err := r.introduce(append(now.seats(now.names(func(g *guest) bool { return g.introduced })), seat)); err == nil {
			r.log.Info().Str("node", name).Msg("a node has joined")
			seat.Commence()
		} else if r.closing.Err() == nil {
			r.dismiss(name, err)
		}
	}
	return r.members.roll()
}

// takers returns the nodes that may be given parcels now. One whose parcels had to be
// taken away must first stay for a lease, so that one that flaps moves nothing. One that
// could not take a parcel waits as long, since each try costs a checkpoint.
func (r *reign) takers(roll roll, balkedAt map[string]time.Time) []string {
	lease := r.config.Etcd.LeaseTimeout
	return slices.DeleteFunc(roll.active(), func(name string) bool {
		return r.failedOver[name] && time.Since(roll.guests[name].since) < lease || time.Since(balkedAt[name]) < lease
	})
}

// rebalance is moves that follow each other.
type rebalance struct {
	machine.Change
	began time.Time
}

func (b *rebalance) because(node, what string) {
	if cause := fmt.Sprintf("node %s %s", node, what); b.Cause == "" {
		b.Cause = cause
	} else if !slices.Contains(strings.Split(b.Cause, "; "), cause) {
		b.Cause += "; " + cause
	}
}

func (r *reign) move(b *rebalance, parcel int, to *crew.Seat) error {
	for round, fetched := 0, int64(settledBytes); round < prefetchRounds && fetched >= settledBytes; round++ {
		err := r.engine.Checkpoint(r.closing)
		if err == nil {
			fetched, err = r.crew.Prefetch(r.closing, parcel, to)
		}
		if err != nil {
			return err
		}
	}
	var pause time.Duration
	err := r.engine.BetweenCheckpoints(func(epoch uint64) error {
		defer func(began time.Time) { pause = time.Since(began) }(time.Now())
		return r.crew.Move(parcel, to, epoch)
	})
	if err != nil {
		return err
	}
	b.Shards, b.Bytes, b.Pause = b.Shards+shardsOf(parcel, r.crew.Workers()), b.Bytes+r.crew.Bytes(parcel), max(b.Pause, pause)
	delete(r.failedOver, to.Name)
	if err := r.record(); err != nil {
		r.fail(err)
	}
	return nil
}
