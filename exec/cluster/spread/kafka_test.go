package spread

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

const topicName = "events"

type topic struct {
	*rig
	*author
	cluster    *kfake.Cluster
	client     *kgo.Client
	partitions int
}

func newTopic(r *rig, seed uint64, partitions int) *topic {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(int32(partitions), topicName))
	r.must(err)
	r.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.ProducerLinger(0), kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }))
	r.must(err)
	r.Cleanup(client.Close)
	return &topic{r, newAuthor(seed), cluster, client, partitions}
}

func (t *topic) source() *catalog.Relation {
	return source("kafka", option.Set{"brokers": t.cluster.ListenAddrs()[0], "topic": topicName, "timestamp_unit": "seconds"})
}

// produce adds from 1 to most records to each partition.
func (t *topic) produce(most int) {
	var records []*kgo.Record
	for i := range t.partitions {
		for _, value := range t.records(i, 1+t.IntN(most)) {
			records = append(records, &kgo.Record{Topic: topicName, Partition: int32(i), Value: value})
		}
	}
	t.must(t.client.ProduceSync(t.Context(), records...).FirstErr())
}

func TestKafkaAtRandom(t *testing.T) {
	t.Parallel()
	for seed := range seeds() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			k := newTopic(newRig(t, "").run(), seed, 5)
			compareAtRandom(k.rig, k.source(), k.author, func() {
				if k.produce(3000); k.IntN(3) == 0 {
					k.must(k.cluster.MoveTopicPartition(topicName, k.Int32N(5), k.Int32N(2)))
				}
			})
		})
	}
}

func TestKafkaIsFetchedOnce(t *testing.T) {
	t.Parallel()
	k := newTopic(newRig(t, "").run(), 1, 3)
	k.produce(10)
	c := k.consume(k.source(), k.rig)
	if k.must(c.flush(nil)); c.shares() != "abc" {
		t.Fatalf("it is read by %q", c.shares())
	}
	// No barrier asks the leader to look.
	follow := func() {
		k.produce(1)
		k.await("the records", func() bool {
			c.take()
			return c.Records == int64(k.made[0]+k.made[1]+k.made[2])
		})
	}
	follow()
	var together atomic.Int64 // fetches that are not of one node's partition alone
	k.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if len(request.(*kmsg.FetchRequest).Topics[0].Partitions) > 1 {
			together.Add(1)
		}
		return nil, nil, false
	})
	for range 3 {
		follow()
	}
	if together.Load() > 0 || c.shares() != "abc" {
		t.Errorf("%d fetches were for partitions of other nodes; it is read by %q", together.Load(), c.shares())
	}
}

func TestKafkaLostRange(t *testing.T) {
	t.Parallel()
	k := newTopic(newRig(t, "").run(), 1, 3)
	k.produce(100)
	spread, local := k.consume(k.source(), k.rig), k.consume(k.source(), nil)
	spread.matches(local)
	spread.crash()
	local.crash()
	k.produce(100)
	var before kadm.Offsets
	for i, made := range k.made {
		before.AddOffset(topicName, int32(i), int64(made), -1)
	}
	_, err := kadm.NewClient(k.client).DeleteRecords(t.Context(), before)
	k.must(err)
	k.produce(3)
	for _, c := range []*consumer{spread, local} {
		k.await("the gap", func() bool { return errors.As(c.flush(nil), new(connector.Gap)) })
		c.take()
		c.crash()
		c.config.Relation.Connector.Skips++
	}
	if spread.matches(local); spread.LostRanges != 3 || spread.shares() != "abc" {
		t.Errorf("%d ranges are lost, and it is read by %q", spread.LostRanges, spread.shares())
	}
}

// The brokers' names, such as localhost, may lead elsewhere on another node.
func TestKafkaOfAnotherCluster(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	open := func(k *topic) connector.Lender {
		k.produce(5)
		source, err := registry.NewSource(connector.Env{}, k.source())
		r.must(err)
		scan, err := source.Open([]int{0, 1}, nil)
		r.must(err)
		t.Cleanup(scan.Close)
		return scan.(connector.Lender)
	}
	lender, borrower := open(newTopic(r, 1, 1)), open(newTopic(r, 2, 1))
	_, err := lender.Poll(t.Context())
	r.must(err)
	if err := borrower.Borrow(t.Context(), "0", lender.Lend("0"), false); err == nil || !strings.Contains(err.Error(), "not the same") {
		t.Errorf("got %v", err)
	}
}
