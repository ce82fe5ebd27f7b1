//go:build integration

package kafka

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// gag lets brokers take connections and requests, and drops their answers while it is on.
type gag struct {
	on      atomic.Bool
	dropped atomic.Int64
}

type gaggedListener struct {
	net.Listener
	*gag
}

type gaggedConn struct {
	net.Conn
	*gag
}

func (g *gag) listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return gaggedListener{listener, g}, err
}

func (l gaggedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return gaggedConn{conn, l.gag}, err
}

func (c gaggedConn) Write(answer []byte) (int, error) {
	if c.on.Load() {
		c.dropped.Add(1)
		return len(answer), nil
	}
	return c.Conn.Write(answer)
}

func TestNothingWaitsForASilentBroker(t *testing.T) {
	const sinks, halfATimeout = 8, 5 * time.Second
	g := new(gag)
	r := newRig(t, kfake.SeedTopics(1, "in", "out"), kfake.ListenFn(g.listen))
	r.Must("CREATE TABLE t (n int)" + r.with("in") + "; CREATE TABLE u (n int)")
	for i := range sinks {
		r.Must(fmt.Sprintf("CREATE SINK k%d FROM u", i) + r.with("out"))
	}
	g.on.Store(true)
	promptly := func(what string, act func()) {
		for g.dropped.Load() <= sinks {
			time.Sleep(10 * time.Millisecond)
		}
		began := time.Now()
		if act(); time.Since(began) > halfATimeout {
			t.Errorf("%s has waited for %v", what, time.Since(began))
		}
	}
	r.crash()
	promptly("shutdown", r.server.Stop)
	g.dropped.Store(0)
	r.server.Start()
	r.Conn = r.server.Connect()
	promptly("DROP", func() { r.Must("DROP TABLE t; DROP TABLE u CASCADE") })
}

// intercept answers the next requests of one kind in place of the brokers.
func (r *rig) intercept(key kmsg.Key, times int, answer func(kmsg.Request) (kmsg.Response, error)) {
	for range times {
		r.cluster.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response, err := answer(request)
			return response, err, true
		})
	}
}

func TestFailedFetchesSpareThePartitionsThatNeedNone(t *testing.T) {
	r := newRig(t, kfake.NumBrokers(1), kfake.SeedTopics(2, "in"))
	r.produce("in", 1, numbers(1, 3)...)
	r.intercept(kmsg.Fetch, 2, func(kmsg.Request) (kmsg.Response, error) { return nil, errors.New("hang up") })
	r.Must("CREATE TABLE t (n int)" + r.with("in", "follow = false"))
	r.eventually("SELECT count(*) FROM t", "3")
}

func TestUnreadableBatchIsNotPassedOver(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "in"))
	r.produce("in", 0, numbers(1, 3)...)
	r.intercept(kmsg.Fetch, 1, func(request kmsg.Request) (kmsg.Response, error) {
		asked, response := request.(*kmsg.FetchRequest).Topics[0], request.ResponseKind().(*kmsg.FetchResponse)
		damaged := kmsg.NewFetchResponseTopicPartition()
		damaged.RecordBatches = (&kmsg.RecordBatch{Length: 49, Magic: 9}).AppendTo(nil)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{damaged}}}
		return response, nil
	})
	r.Must("CREATE TABLE t (n int)" + r.with("in"))
	r.expect("FLUSH; SELECT count(*) FROM t", "3")
}

func TestBusyCoordinatorsAreAskedAgain(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "out"))
	r.Must("CREATE TABLE t (n int) APPEND ONLY; CREATE SINK k FROM t" + r.with("out") + "FORMAT PLAIN; FLUSH")
	r.intercept(kmsg.AddOffsetsToTxn, 2, func(request kmsg.Request) (kmsg.Response, error) {
		return &kmsg.AddOffsetsToTxnResponse{Version: request.GetVersion(), ErrorCode: kerr.ConcurrentTransactions.Code}, nil
	})
	r.intercept(kmsg.TxnOffsetCommit, 2, func(request kmsg.Request) (kmsg.Response, error) {
		return &kmsg.TxnOffsetCommitResponse{Version: request.GetVersion(), Topics: []kmsg.TxnOffsetCommitResponseTopic{
			{Topic: "out", Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{ErrorCode: kerr.UnknownTopicOrPartition.Code}}},
		}}, nil
	})
	r.Must("INSERT INTO t VALUES (1)")
	r.Must("FLUSH")
	if got := r.committed("out"); len(got) != 1 {
		t.Errorf("one row came out as %q", got)
	}
}
