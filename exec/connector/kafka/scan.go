package kafka

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"freshet/exec/connector"
	"freshet/sql"
)

const (
	noLeader = -1

	// fetchWait is how long Read waits for records that are known to exist. It
	// holds one of the server's few decoding slots meanwhile.
	fetchWait = 50 * time.Millisecond
)

// scan fetches ahead with one goroutine for each broker, so that Read only decodes.
type scan struct {
	*source
	columns    []int
	client     *kgo.Client
	surveyedAt time.Time

	fetching context.Context
	stop     context.CancelFunc
	fetchers sync.WaitGroup

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced when a queue or a leader has
	partitions []*partition  // by number
	clusterID  string
	topicID    kadm.TopicID
	brokers    map[int32]bool // those that have a fetcher
	turn       int

	lends, borrows bool // it has ever

	meeting  sync.Mutex
	met      origin // that a borrower has last looked for
	stranger error  // why that is not here
}

type partition struct {
	number int32
	position
	reported connector.Partition
	decoder  *decoder

	queue       []fetched // from Offset to fetchAt
	queuedBytes int
	fetchAt     int64
	lastFetched *mark

	leader, leaderEpoch int32
	absent              bool  // the topic was created again with fewer partitions
	oldest, end         int64 // of the log; the end is that of the decided transactions
	gap                 *gap  // at fetchAt
	failure             error // of the last fetch
	failsAgain          bool
	lent                bool // another node fetches it
}

func (s *scan) add(from position) {
	s.partitions = append(s.partitions, &partition{
		number: int32(len(s.partitions)), position: from, fetchAt: from.Offset, lastFetched: from.Last, leader: noLeader,
	})
}

func (s *scan) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *scan) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.announce()
}

// Poll implements connector.Scan.
func (s *scan) Poll(ctx context.Context) ([]connector.Partition, error) {
	if time.Since(s.surveyedAt) >= surveyInterval || s.suspended() {
		if err := s.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.obstacle(); err != nil && s.partitions[0].reported.ID != "" {
		return nil, err
	}
	var changed []connector.Partition
	for _, p := range s.partitions {
		before, lost := p.reported, s.meetGap(p)
		now := s.report(p)
		if now.Lost = lost; now.Phase != before.Phase || now.End != before.End || now.Oldest != before.Oldest || !bytes.Equal(now.Position, before.Position) {
			changed = append(changed, now)
		}
	}
	return changed, nil
}

func (s *scan) suspended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		if p.leader == noLeader && !p.absent {
			return true
		}
	}
	return false
}

// obstacle returns why the whole source stands still. At a gap it does so once
// every gap has been reached and counted, so that one SKIP LOST passes them all.
func (s *scan) obstacle() error {
	var halted []*partition
	for _, p := range s.partitions {
		switch {
		case p.gap == nil && p.failure != nil && p.failsAgain:
			return s.explain(fmt.Errorf("partition %d: %w", p.number, p.failure))
		case p.gap == nil:
		case p.Halted == nil || len(p.queue) > 0 || *p.Halted < s.skips:
			return nil
		default:
			halted = append(halted, p)
		}
	}
	if len(halted) == 0 {
		return nil
	}
	message := fmt.Sprintf("Kafka topic %q, partition %d: %s", s.topic, halted[0].number, halted[0].gap.what)
	if len(halted) > 1 {
		message += fmt.Sprintf(", and %d more partitions have lost records", len(halted)-1)
	}
	return connector.NewGap(sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "%s", message).WithHint("To go on without them, run %s.", s.skipCommand))
}

// meetGap halts a partition that has reached its gap, or takes it across if SKIP
// LOST has run since. It reports whether the gap is news.
func (s *scan) meetGap(p *partition) (lost bool) {
	switch {
	case p.gap == nil:
		p.Halted = nil
	case len(p.queue) > 0:
	case p.Halted == nil:
		p.Halted = new(s.skips)
		return true
	case *p.Halted < s.skips:
		p.position = position{Topic: s.topicID.String(), Offset: p.gap.resume, Stop: p.Stop}
		p.fetchAt, p.lastFetched, p.gap, p.failure = p.Offset, nil, nil, nil
		s.announce()
	}
	return false
}

func (s *scan) report(p *partition) connector.Partition {
	state := connector.Partition{
		ID: strconv.Itoa(int(p.number)), Name: s.topic + "/" + strconv.Itoa(int(p.number)),
		Position: p.encode(), Offset: p.Offset, End: p.end, Expires: true, Oldest: p.oldest, Phase: connector.CaughtUp,
	}
	if p.Stop != nil {
		state.End = *p.Stop
	}
	switch {
	case p.gap != nil:
		state.Phase, state.End = connector.Behind, max(state.End, p.fetchAt+1)
	case p.Offset < state.End:
		state.Phase = connector.Behind
	case p.Stop != nil:
		state.Phase = connector.Ended
	case p.absent:
		state.Phase = connector.Quiet
	}
	p.reported = state
	return state
}

// Read implements connector.Scan.
func (s *scan) Read(ctx context.Context, id string, budget int, records *connector.Records, emit func()) (connector.Partition, error) {
	number, _ := strconv.Atoi(id) // it is one of ours
	p, queue := s.await(ctx, number)
	var err error
	if len(queue) > 0 {
		err = s.decode(ctx, p, queue, budget, records, emit)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(queue) == 0 {
		err = s.whyEmpty(p)
	}
	return s.report(p), err
}

// await returns a partition's queue, to which fetchers only append.
func (s *scan) await(ctx context.Context, number int) (*partition, []fetched) {
	var patience <-chan time.Time
	for {
		s.mu.Lock()
		p := s.partitions[number]
		s.recall(p)
		changed, queue, stuck := s.changed, p.queue, p.gap != nil || p.leader == noLeader
		s.mu.Unlock()
		if len(queue) > 0 || stuck {
			return p, queue
		}
		if patience == nil {
			patience = time.After(fetchWait)
		}
		select {
		case <-changed:
		case <-patience:
			return p, nil
		case <-ctx.Done():
			return p, nil
		}
	}
}

// decode emits records from the front of the queue, and removes them.
func (s *scan) decode(ctx context.Context, p *partition, queue []fetched, budget int, records *connector.Records, emit func()) (err error) {
	if p.decoder == nil {
		p.decoder = s.newDecoder(s.columns)
	}
	for _, f := range queue {
		wanted := f.records
		for p.Stop != nil && len(wanted) > 0 && wanted[len(wanted)-1].Offset >= *p.Stop {
			wanted = wanted[:len(wanted)-1]
		}
		var used int
		used, err = p.decoder.decode(ctx, wanted, &budget, records, emit)
		s.change(func() { p.consume(used, used == len(wanted)) })
		if err != nil || budget <= 0 {
			break
		}
	}
	return err
}

// consume moves the position past some records of the first fetch in the queue,
// or past all of it.
func (p *partition) consume(records int, all bool) {
	f := &p.queue[0]
	if records > 0 {
		p.Last = markOf(f.records[records-1])
		p.Offset, f.records = p.Last.Offset+1, f.records[records:]
	}
	if all {
		p.Offset, p.queuedBytes = f.next, p.queuedBytes-f.bytes
		f.memory.release()
		*f, p.queue = fetched{}, p.queue[1:]
	}
	if p.Stop != nil {
		p.Offset = min(p.Offset, *p.Stop)
	}
}

// Close implements connector.Scan.
func (s *scan) Close() {
	s.stop()
	s.client.Close()
	s.fetchers.Wait()
}
