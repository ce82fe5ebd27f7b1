package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A scan holds about bufferBytes that are fetched and not yet read, shared by
	// its partitions within these bounds.
	bufferBytes       = 32 << 20
	minPartitionBytes = 64 << 10
	maxPartitionBytes = 4 << 20

	// recordOverhead is about the memory of a kgo.Record besides its bytes.
	recordOverhead = 160

	// longPoll is how long a broker may hold a fetch for which it has nothing.
	longPoll = 500 * time.Millisecond
	// roomWait is how long other partitions wait for a full one to join their fetch.
	roomWait = 20 * time.Millisecond
)

// fetched is what one fetch gave for one partition.
type fetched struct {
	records []*kgo.Record
	next    int64 // the offset after them, past aborted records and markers too
	bytes   int
	memory  *slabs
}

// fetchFrom keeps the queues of one broker's partitions filled. It sends its own
// requests, since the client's consumer hides how far a partition has been read
// when it ends in records that are aborted or compacted away.
func (s *scan) fetchFrom(ctx context.Context, broker int32) {
	decompressor := kgo.DefaultDecompressor()
	for waited := false; ctx.Err() == nil; {
		changed, request, crowded := s.nextFetch(broker)
		if request == nil || crowded && !waited {
			var patience <-chan time.Time
			if waited = request != nil; waited {
				patience = time.After(roomWait)
			}
			select {
			case <-changed:
			case <-patience:
			case <-ctx.Done():
			}
			continue
		}
		waited = false
		began := time.Now()
		response, err := request.RequestWith(ctx, s.client.Broker(int(broker)))
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			s.change(func() { s.suspend(request, err) })
			continue
		}
		if !s.receive(request, response, decompressor) {
			// A broker may answer at once with nothing, as where compaction has emptied the log's end.
			select {
			case <-time.After(roomWait - time.Since(began)):
			case <-ctx.Done():
			}
		}
	}
}

// nextFetch returns the request for a broker's partitions that have room, if any
// has. Crowded says that one without room is left out although it is behind,
// while none of those in the request is.
func (s *scan) nextFetch(broker int32) (changed <-chan struct{}, request *kmsg.FetchRequest, crowded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	share := min(max(bufferBytes/len(s.partitions), minPartitionBytes), maxPartitionBytes)
	topic, hungry := kmsg.NewFetchRequestTopic(), false
	topic.Topic, topic.TopicID = s.topic, s.topicID
	s.turn++ // a broker fills its answer in order, so partitions take turns at the front
	for i := range s.partitions {
		switch p := s.partitions[(i+s.turn)%len(s.partitions)]; {
		case p.leader != broker || p.lent || p.gap != nil || p.Stop != nil && p.fetchAt >= *p.Stop:
		case p.queuedBytes >= share:
			crowded = crowded || p.fetchAt < p.end
		default:
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition, wanted.FetchOffset, wanted.CurrentLeaderEpoch, wanted.PartitionMaxBytes = p.number, p.fetchAt, p.leaderEpoch, int32(share/4)
			topic.Partitions, hungry = append(topic.Partitions, wanted), hungry || p.fetchAt < p.end
		}
	}
	if len(topic.Partitions) == 0 {
		return s.changed, nil, false
	}
	request = kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxBytes, request.Topics = 1, 1, bufferBytes/2, []kmsg.FetchRequestTopic{topic}
	if !crowded {
		request.MaxWaitMillis = int32(longPoll.Milliseconds())
	}
	return s.changed, request, crowded && !hungry
}

func (s *scan) receive(request *kmsg.FetchRequest, response *kmsg.FetchResponse, decompressor kgo.Decompressor) (moved bool) {
	from := map[int32]kmsg.FetchRequestTopicPartition{}
	for _, wanted := range request.Topics[0].Partitions {
		from[wanted.Partition] = wanted
	}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			wanted, asked := from[topic.Partitions[i].Partition]
			if !asked {
				continue
			}
			offset, memory := wanted.FetchOffset, new(slabs)
			options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Partition: topic.Partitions[i].Partition, Pools: []kgo.Pool{memory}}
			got, next := kgo.ProcessFetchPartition(options, &topic.Partitions[i], decompressor, nil)
			if got.Err != nil { // the client would step over a batch that it cannot read
				if next = offset; len(got.Records) > 0 {
					next = got.Records[len(got.Records)-1].Offset + 1
				}
			}
			moved = moved || next > offset
			f := fetched{records: got.Records, next: next, memory: memory}
			for _, r := range got.Records {
				f.bytes += len(r.Key) + len(r.Value) + recordOverhead
			}
			s.mu.Lock()
			p := s.partitions[got.Partition]
			if p.fetchAt == offset && p.gap == nil && !p.lent && p.leaderEpoch == wanted.CurrentLeaderEpoch && s.topicID == request.Topics[0].TopicID {
				s.enqueue(p, f, got)
			}
			s.mu.Unlock()
		}
	}
	return moved
}

func (s *scan) enqueue(p *partition, f fetched, got kgo.FetchPartition) {
	if f.next > p.fetchAt {
		p.queue, p.queuedBytes, p.fetchAt, p.failure = append(p.queue, f), p.queuedBytes+f.bytes, f.next, nil
		if n := len(f.records); n > 0 {
			p.lastFetched = markOf(f.records[n-1])
		}
		s.announce()
	}
	if got.Err != nil {
		p.suspend(got.Err)
		return
	}
	p.oldest, p.end, p.failure = got.LogStartOffset, max(p.end, got.LastStableOffset, p.fetchAt), nil
}

func markOf(r *kgo.Record) *mark { return &mark{r.Offset, r.LeaderEpoch} }

// suspend spares the broker's other partitions: only a fetch clears a failure, and
// one that is full or at its end gets none.
func (s *scan) suspend(failed *kmsg.FetchRequest, cause error) {
	for _, wanted := range failed.Topics[0].Partitions {
		if p := s.partitions[wanted.Partition]; !p.lent {
			p.suspend(cause)
		}
	}
}

// suspend stops fetching until a survey has found the leader again. A first
// failure is routine, as when a leader moves; a second in a row is shown.
func (p *partition) suspend(cause error) {
	p.leader, p.failsAgain = noLeader, p.failure != nil
	p.failure = cause
}
