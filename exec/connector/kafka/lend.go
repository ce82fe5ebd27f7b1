package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"freshet/exec/connector"
)

// Only the lender surveys, and judges gaps. A borrower fetches from the broker and in
// the leader epoch that its loan names, and drops what it has fetched when those change.

const (
	// The ends of lent partitions are asked for at briskLook while one has moved within
	// briskFor, and else at idleLook.
	briskLook = 10 * time.Millisecond
	idleLook  = 100 * time.Millisecond
	briskFor  = 2 * time.Second

	// meetTimeout bounds a borrower's first look at the cluster, for which the lender waits.
	meetTimeout = 3 * time.Second
)

// origin tells a topic from any other of its name.
type origin struct {
	Cluster string
	Topic   [16]byte
}

// loan is also the receipt.
type loan struct {
	Origin              origin
	Partitions          int
	Position            position
	Leader, LeaderEpoch int32
	Oldest, End         int64
}

func (s *scan) partition(id string) *partition {
	number, _ := strconv.Atoi(id) // it is one of ours
	return s.partitions[number]
}

func (s *scan) loanOf(p *partition) []byte {
	data, _ := json.Marshal(loan{origin{s.clusterID, s.topicID}, len(s.partitions), p.position, p.leader, p.leaderEpoch, p.oldest, p.end}) // no field can fail
	return data
}

// rewind drops what is fetched and not read.
func (p *partition) rewind() {
	for _, f := range p.queue {
		f.memory.release()
	}
	p.queue, p.queuedBytes, p.fetchAt, p.lastFetched = nil, 0, p.Offset, p.Last
}

// Lend implements connector.Lender.
func (s *scan) Lend(id string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partition(id)
	if p.gap != nil || p.failure != nil || p.leader == noLeader || s.clusterID == "" && s.topicID == (kadm.TopicID{}) {
		return nil
	}
	p.rewind()
	if p.lent = true; !s.lends && s.follow {
		s.lends = true
		s.fetchers.Go(func() { s.followEnds(s.fetching) })
	}
	return s.loanOf(p)
}

// Adopt implements connector.Lender.
func (s *scan) Adopt(_ context.Context, id string, receipt []byte) (connector.Partition, error) {
	var l loan
	if err := json.Unmarshal(receipt, &l); err != nil {
		return connector.Partition{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partition(id)
	if l.Position.Offset != p.Offset {
		p.Offset, p.Last = l.Position.Offset, l.Position.Last
		if p.rewind(); !p.lent {
			s.announce()
		}
	}
	p.oldest, p.end = max(p.oldest, l.Oldest), max(p.end, l.End)
	return s.report(p), nil
}

// Borrow implements connector.Lender.
func (s *scan) Borrow(ctx context.Context, id string, data []byte, continues bool) error {
	var l loan
	if err := json.Unmarshal(data, &l); err != nil {
		return err
	}
	if err := s.meet(ctx, l.Origin); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.partitions) < l.Partitions {
		s.add(position{})
	}
	p := s.partition(id)
	continues = continues && p.Offset == l.Position.Offset && p.Topic == l.Position.Topic && p.leaderEpoch == l.LeaderEpoch
	if p.position = l.Position; !continues {
		p.rewind()
		p.decoder, p.failure, p.oldest, p.end = nil, nil, 0, 0
	}
	p.leader, p.leaderEpoch, p.oldest, p.end = l.Leader, l.LeaderEpoch, max(p.oldest, l.Oldest), max(p.end, l.End)
	s.startFetcher(p.leader)
	s.announce()
	return nil
}

// meet fails unless the brokers' names lead to the same topic here as on the lender.
// The answer holds for as long as the origin does.
func (s *scan) meet(ctx context.Context, want origin) error {
	s.meeting.Lock()
	defer s.meeting.Unlock()
	if s.met == want {
		return s.stranger
	}
	ctx, cancel := context.WithTimeout(ctx, meetTimeout)
	defer cancel()
	cluster, topic, err := s.identify(ctx, s.client)
	if err == nil && (origin{cluster, topic.ID}) != want {
		err = fmt.Errorf("the Kafka topic %q there is not the same as on the leader", s.topic)
	}
	s.met, s.stranger = want, err
	s.change(func() { s.clusterID, s.topicID, s.borrows = want.Cluster, want.Topic, true })
	return err
}

// Receipt implements connector.Lender.
func (s *scan) Receipt(id string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loanOf(s.partition(id))
}

// Forget implements connector.Lender.
func (s *scan) Forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if number, _ := strconv.Atoi(id); number < len(s.partitions) {
		p := s.partitions[number]
		p.rewind()
		p.leader, p.decoder = noLeader, nil
	}
}

// followEnds learns of new records in the partitions for which no fetch waits here. One
// that gets no answer is fetched here again, which meets the trouble in the usual way.
func (s *scan) followEnds(ctx context.Context) {
	for movedAt, pause := time.Now(), briskLook; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if s.lookAtEnds(ctx) {
			movedAt = time.Now()
		}
		if pause = idleLook; time.Since(movedAt) < briskFor {
			pause = briskLook
		}
	}
}

func (s *scan) lookAtEnds(ctx context.Context) (moved bool) {
	topic := kmsg.NewListOffsetsRequestTopic()
	topic.Topic = s.topic
	s.mu.Lock()
	topicID := s.topicID
	for _, p := range s.partitions {
		if p.lent {
			wanted := kmsg.NewListOffsetsRequestTopicPartition()
			wanted.Partition, wanted.CurrentLeaderEpoch, wanted.Timestamp = p.number, p.leaderEpoch, latest
			topic.Partitions = append(topic.Partitions, wanted)
		}
	}
	s.mu.Unlock()
	if len(topic.Partitions) == 0 {
		return false
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = 1, []kmsg.ListOffsetsRequestTopic{topic}
	ctx, cancel := context.WithTimeout(ctx, surveyInterval)
	defer cancel()
	ends := map[int32]int64{}
	if response, err := request.RequestWith(ctx, s.client); err == nil {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					ends[p.Partition] = p.Offset
				}
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, asked := range topic.Partitions {
		p := s.partitions[asked.Partition]
		if end, answered := ends[p.number]; !answered || s.topicID != topicID {
			s.recall(p)
		} else if end > p.end {
			p.end, moved = end, true
		}
	}
	return moved
}

// recall has a partition fetched here.
func (s *scan) recall(p *partition) {
	if p.lent {
		p.lent = false
		s.announce()
	}
}

// whyEmpty is the error of a Read that has found no records. A borrower leaves any
// trouble to the lender's surveys.
func (s *scan) whyEmpty(p *partition) error {
	switch {
	case s.borrows:
		return connector.Waiting(s.explain(p.failure))
	case p.gap != nil || p.leader == noLeader:
		return connector.ErrStale
	}
	return connector.ErrWaiting
}
