package spread

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"freshet/exec/audit"
	"freshet/exec/cluster/peer"
	"freshet/exec/connector"
	"freshet/exec/intake"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// rig is a leader named a and the nodes b and c, each with an endpoint on loopback.
type rig struct {
	testing.TB
	*Spread
	dir       string
	secrets   map[string]string
	endpoints map[string]*peer.Endpoint

	mu     sync.Mutex
	listed []Node
	logged bytes.Buffer
}

// newRig may give b another files directory than the others have.
func newRig(t testing.TB, dirOfB string) *rig {
	r := &rig{TB: t, dir: t.TempDir(), endpoints: map[string]*peer.Endpoint{}}
	if dirOfB == "" {
		dirOfB = r.dir
	}
	r.start("a", r.dir)
	r.start("b", dirOfB)
	r.start("c", r.dir)
	r.Spread = New(r.endpoints["a"], "a", r.list, zerolog.New(r))
	r.beat, r.beats, r.redial = 5*time.Millisecond, 2000, time.Hour
	return r
}

func (r *rig) run() *rig {
	var running sync.WaitGroup
	running.Go(func() { r.Run(r.Context()) })
	r.Cleanup(running.Wait)
	r.awaitHosts(3)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			r.Fatalf("waiting in vain for %s; the log has %q", what, r.lines(""))
		}
	}
}

func (r *rig) awaitHosts(n int) {
	r.Helper()
	r.await("the nodes", func() bool { return len(r.Roll().Hosts) == n })
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.Write(line)
}

// lines returns those of the log that have some words.
func (r *rig) lines(words string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(strings.Lines(r.logged.String())), func(line string) bool { return !strings.Contains(line, words) })
}

func (r *rig) list() []Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.listed)
}

func (r *rig) unlist(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed = slices.DeleteFunc(r.listed, func(n Node) bool { return n.Name == name })
}

// start takes the place of any earlier node of the name.
func (r *rig) start(name, dir string) *peer.Endpoint {
	if old := r.endpoints[name]; old != nil {
		old.Close()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	e, err := peer.New(peer.Config{Listener: listener, Address: listener.Addr().String(), Secret: "the secret of a test", Timeout: time.Minute})
	r.must(err)
	r.Cleanup(e.Close)
	Serve(e, connector.Env{FilesDir: dir, Now: time.Now}, 2, zerolog.New(r))
	r.endpoints[name] = e
	r.unlist(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed = append(r.listed, Node{name, e.Address(), 2})
	return e
}

// hang has a node take orders from the next leader that calls, and answer none.
func (r *rig) hang(name string, answersPings bool) {
	r.endpoints[name].Handle(route, func(_ context.Context, s *peer.Stream) error {
		for {
			head, _, err := receive(s)
			if err == nil && answersPings && head.Kind == pingKind {
				err = s.Send(head.on(nil))
			}
			if err != nil {
				return err
			}
		}
	})
}

func (r *rig) sent(name string) int64 {
	sent, _ := r.endpoints[name].Traffic()
	return sent
}

func (r *rig) appendTo(dir, name string, text []byte) {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	r.must(err)
	_, err = f.Write(text)
	r.must(err)
	r.must(f.Close())
}

// source has the columns n and ts. Each n is its partition's number times perPartition, and some.
func source(connectorName string, options option.Set) *catalog.Relation {
	return &catalog.Relation{
		Name: "events", Kind: catalog.Source, AppendOnly: true, Zone: "UTC",
		Columns:   []catalog.Column{{Name: "n", Type: types.Of(types.Int8)}, {Name: "ts", Type: types.Of(types.Timestamp)}},
		Watermark: &catalog.Watermark{Column: 1, Delay: 5 * time.Second, MaxFuture: time.Hour},
		Connector: &catalog.Connector{Name: connectorName, Options: options},
	}
}

const perPartition = 1_000_000

// consumer plays the epoch loop for one reader.
type consumer struct {
	*rig
	config intake.Config
	reader *intake.Reader
	woken  chan struct{}
	result
}

// result is all that must be the same wherever a source is read.
type result struct {
	Rows       map[int64][][2]int64 // by partition, in order
	Changes    map[int64][]string   // the same in full, if there are more columns
	Rejects    map[intake.Reject]int
	Counts     map[intake.Reason]int64
	Records    int64
	LostRanges int64
	Lateness   audit.Histogram
	Progress   intake.Progress
}

func (r *rig) consume(relation *catalog.Relation, spread intake.Spread) *consumer {
	c := &consumer{rig: r, woken: make(chan struct{}, 1)}
	c.result = result{Rows: map[int64][][2]int64{}, Rejects: map[intake.Reject]int{}, Counts: map[intake.Reason]int64{}, Progress: intake.NewProgress()}
	c.Changes = map[int64][]string{}
	var columns []int
	for i := range relation.Columns {
		columns = append(columns, i)
	}
	c.config = intake.Config{
		Env:      connector.Env{FilesDir: r.dir, Now: time.Now, Access: func() *catalog.Access { return &catalog.Access{Secrets: r.secrets} }},
		Relation: relation, Columns: columns, Pool: intake.NewPool(2, 1<<30), Spread: spread, Log: zerolog.New(r),
		Wake: func() {
			select {
			case c.woken <- struct{}{}:
			default:
			}
		},
	}
	r.Cleanup(c.crash)
	return c
}

// crash loses what is queued.
func (c *consumer) crash() {
	if c.reader != nil {
		c.reader.Close()
		c.reader = nil
	}
}

func (c *consumer) running() *intake.Reader {
	if c.reader == nil {
		c.config.Progress = c.Progress
		c.reader = intake.Start(c.config)
	}
	return c.reader
}

func (c *consumer) take() {
	s := c.running().Take()
	if s == nil {
		return
	}
	b := vec.NewBatch(c.config.Relation.Types())
	for _, chunk := range s.Chunks {
		c.must(chunk.Decode(b, c.config.Columns))
		for i, n := range b.Cols[0].Ints {
			ts := b.Cols[1].Ints[i]
			if types.EventTime(ts) < c.Progress.Watermark {
				c.Fatalf("a row at %d follows the watermark %d", ts, c.Progress.Watermark)
			}
			c.Rows[n/perPartition] = append(c.Rows[n/perPartition], [2]int64{n, ts})
			if len(b.Cols) > 2 {
				c.Changes[n/perPartition] = append(c.Changes[n/perPartition], string(form.AppendRecord(fmt.Append(nil, b.Weights[i]), b.Cols, i, time.UTC)))
			}
		}
	}
	for _, reject := range s.Rejects {
		c.Rejects[reject]++
	}
	for reason, count := range s.Counts {
		c.Counts[reason] += count
	}
	c.Records, c.LostRanges = c.Records+s.Records, c.LostRanges+s.LostRanges
	c.Lateness.Merge(s.Lateness)
	c.Progress.Apply(s.Progress)
}

// flush calls meanwhile, if set, between slices.
func (c *consumer) flush(meanwhile func()) error {
	for ticket := c.running().Barrier(); ; {
		c.take()
		if passed, err := c.reader.Passed(ticket); passed || err != nil {
			return err
		}
		if meanwhile != nil {
			meanwhile()
		}
		select {
		case <-c.woken:
		case <-time.After(time.Minute):
			c.Fatalf("the reader hangs; the log has %q", c.lines(""))
		}
	}
}

// catchUp flushes again while a Kafka client has yet to find a leader that has moved.
func (c *consumer) catchUp(meanwhile func()) {
	c.Helper()
	c.await("the brokers", func() bool {
		err := c.flush(meanwhile)
		if err != nil && !strings.Contains(err.Error(), "LEADER") {
			c.Fatal(err)
		}
		return err == nil
	})
}

// matches flushes both.
func (c *consumer) matches(local *consumer) {
	c.Helper()
	c.catchUp(nil)
	local.catchUp(nil)
	got, want := reflect.ValueOf(c.result), reflect.ValueOf(local.result)
	for i := range got.NumField() {
		if !reflect.DeepEqual(got.Field(i).Interface(), want.Field(i).Interface()) {
			c.Fatalf("%s differ:\n got %.900s\nwant %.900s", got.Type().Field(i).Name, fmt.Sprint(got.Field(i)), fmt.Sprint(want.Field(i)))
		}
	}
	if c.Records == 0 {
		c.Fatal("nothing was read")
	}
}

// placed returns the node of each partition.
func (c *consumer) placed() map[string]string {
	nodes := map[string]string{}
	for id := range c.Progress.Partitions {
		if nodes[id] = c.reader.Node(id); nodes[id] == "" {
			nodes[id] = "a"
		}
	}
	return nodes
}

// shares returns the nodes of all partitions, in order.
func (c *consumer) shares() string {
	return strings.Join(slices.Sorted(maps.Values(c.placed())), "")
}
