package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// surveyInterval is how soon a new partition is found.
const surveyInterval = 2 * time.Second

// survey is what the cluster says of the topic at one moment.
type survey struct {
	kadm.TopicDetail
	cluster           string
	oldest, end, high map[int32]kadm.ListedOffset
	start             map[int32]kadm.ListedOffset // where a new partition is read from
	epochEnds         map[int32]kadm.OffsetForLeaderEpoch
}

// gap says that what follows a partition's position is no longer in the log.
type gap struct {
	resume int64 // where SKIP LOST goes on
	what   string
}

// Refresh implements connector.Refresher. If ctx ends meanwhile, so does the scan.
func (s *scan) Refresh(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.stop)()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	asked := s.fetchedSoFar()
	v, err := s.survey(ctx, asked)
	if err != nil {
		s.surveyedAt = time.Time{}
		return s.explain(err)
	}
	s.change(func() { s.adopt(v, asked) })
	s.surveyedAt = time.Now()
	return nil
}

// extent is how far a partition has been fetched.
type extent struct {
	offset int64
	last   *mark
}

// fetchedSoFar is taken before a survey, which says nothing of later fetches.
func (s *scan) fetchedSoFar() []extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	extents := make([]extent, len(s.partitions))
	for i, p := range s.partitions {
		extents[i] = extent{p.fetchAt, p.lastFetched}
	}
	return extents
}

func (s *scan) survey(ctx context.Context, asked []extent) (v survey, err error) {
	admin := kadm.NewClient(s.client)
	if v.cluster, v.TopicDetail, err = s.identify(ctx, s.client); err != nil {
		return v, err
	}
	list := func(offsets func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]kadm.ListedOffset {
		if err != nil {
			return nil
		}
		var listed kadm.ListedOffsets
		listed, err = offsets(ctx, s.topic)
		if err = errors.Join(err, listed.Error()); err == nil && len(listed[s.topic]) < len(v.Partitions) {
			err = kerr.LeaderNotAvailable
		}
		return listed[s.topic]
	}
	v.oldest, v.end, v.high = list(admin.ListStartOffsets), list(admin.ListCommittedOffsets), list(admin.ListEndOffsets)
	switch v.start = v.oldest; {
	case len(asked) > 0: // a partition that comes later is read whole
	case s.start == latest:
		v.start = v.end
	case s.start != earliest:
		v.start = list(func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return admin.ListOffsetsAfterMilli(ctx, s.start, topics...)
		})
	}
	var epochs kadm.OffsetForLeaderEpochRequest
	for i, e := range asked {
		if p, ok := v.Partitions[int32(i)]; ok && e.last != nil && e.last.LeaderEpoch >= 0 && e.last.LeaderEpoch < p.LeaderEpoch {
			epochs.Add(s.topic, p.Partition, e.last.LeaderEpoch)
		}
	}
	if err == nil && len(epochs) > 0 {
		var ends kadm.OffsetsForLeaderEpochs
		ends, err = admin.OffsetForLeaderEpoch(ctx, epochs)
		v.epochEnds = ends[s.topic]
		for _, end := range v.epochEnds {
			err = cmp.Or(err, end.Err) // after one more fetch, the log's break could not be seen
		}
	}
	return v, err
}

func (s *scan) adopt(v survey, asked []extent) {
	s.clusterID, s.topicID = v.cluster, v.ID
	for number := int32(len(s.partitions)); int(number) < len(v.Partitions) && (s.follow || len(asked) == 0); number++ {
		from := position{Topic: v.ID.String(), Offset: v.start[number].Offset}
		if !s.follow {
			from.Stop = new(v.end[number].Offset)
		}
		s.add(from)
	}
	for i, p := range s.partitions {
		detail, exists := v.Partitions[p.number]
		if p.leader, p.leaderEpoch, p.absent = detail.Leader, detail.LeaderEpoch, !exists; p.absent {
			p.leader = noLeader
		}
		if p.gap = nil; i < len(asked) && (p.Stop == nil || p.fetchAt < *p.Stop) {
			p.gap = v.gapAfter(p, asked[i])
		}
		if p.oldest, p.end = v.oldest[p.number].Offset, v.end[p.number].Offset; p.gap == nil {
			p.end = max(p.end, p.fetchAt)
		}
		s.startFetcher(p.leader)
	}
}

func (s *scan) startFetcher(broker int32) {
	if broker != noLeader && !s.brokers[broker] {
		s.brokers[broker] = true
		s.fetchers.Go(func() { s.fetchFrom(s.fetching, broker) })
	}
}

// gapAfter returns what keeps a partition from going on where it was fetched to.
func (v survey) gapAfter(p *partition, asked extent) *gap {
	oldest, high := v.oldest[p.number].Offset, v.high[p.number].Offset
	epochEnd, checked := v.epochEnds[p.number]
	switch {
	case p.Topic != v.ID.String() && p.Topic != (kadm.TopicID{}).String():
		return &gap{oldest, fmt.Sprintf("the topic was deleted and created again, with any records from offset %d on", p.fetchAt)}
	case p.fetchAt < oldest && p.fetchAt == asked.offset:
		return &gap{oldest, fmt.Sprintf("offsets %d to %d were deleted before they were read", p.fetchAt, oldest-1)}
	case checked && epochEnd.EndOffset >= 0 && epochEnd.EndOffset <= asked.last.Offset:
		return &gap{epochEnd.EndOffset, fmt.Sprintf("offsets %d to %d were read, but a new leader does not have them", epochEnd.EndOffset, asked.offset-1)}
	case high < asked.offset:
		return &gap{high, fmt.Sprintf("offsets %d to %d were read, but the log now ends before them", high, asked.offset-1)}
	}
	return nil
}
