//go:build integration

package kafka

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"freshet/cmd/blackbox"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// rig is a server and a cluster of three brokers.
type rig struct {
	testing.TB
	*blackbox.Conn
	server  *blackbox.Server
	cluster *kfake.Cluster
	options []kfake.Opt
	brokers []string
}

func newRig(t testing.TB, options ...kfake.Opt) *rig {
	r := &rig{TB: t, server: blackbox.Start(t, "--checkpoint-interval", "300ms"), options: options}
	r.startCluster()
	t.Cleanup(func() { r.cluster.Close() })
	r.Conn, r.brokers = r.server.Connect(), r.cluster.ListenAddrs()
	return r
}

// startCluster takes the ports that the cluster had before, if it has run.
func (r *rig) startCluster() {
	options := slices.Clip(r.options)
	if r.brokers != nil {
		var ports []int
		for _, broker := range r.brokers {
			address, err := net.ResolveTCPAddr("tcp", broker)
			r.check(err)
			ports = append(ports, address.Port)
		}
		options = append(options, kfake.Ports(ports...))
	}
	var err error
	r.cluster, err = kfake.NewCluster(options...)
	r.check(err)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) crash() {
	r.server.Crash()
	r.server.Start()
	r.Conn = r.server.Connect()
}

// with returns the WITH clause for a topic.
func (r *rig) with(topic string, more ...string) string {
	return fmt.Sprintf(" WITH (%s) ", strings.Join(append(more, "connector = 'kafka'", "brokers = '"+r.brokers[0]+"'", "topic = '"+topic+"'"), ", "))
}

func (r *rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
	r.check(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) produce(topic string, partition int32, values ...string) {
	r.Helper()
	client := r.client()
	defer client.Close()
	r.produceWith(client, topic, partition, values...)
}

func (r *rig) produceWith(client *kgo.Client, topic string, partition int32, values ...string) {
	r.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	r.check(client.ProduceSync(r.Context(), records...).FirstErr())
}

// kcat returns the lines that the real client prints.
func (r *rig) kcat(input string, args ...string) []string {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), "kcat", append([]string{"-q", "-b", r.brokers[0]}, args...)...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		r.Fatalf("kcat %v: %v: %s", args, err, &complaints)
	}
	return strings.FieldsFunc(string(output), func(c rune) bool { return c == '\n' })
}

// committed returns the topic's records as "key=value", in order within each partition.
func (r *rig) committed(topic string) []string {
	return r.kcat("", "-C", "-t", topic, "-e", "-Z", "-X", "isolation.level=read_committed", "-f", `%k=%s\n`)
}

func (r *rig) expect(query string, want ...string) {
	r.Helper()
	if got := r.Must(query).Rows; !slices.Equal(got, want) {
		r.Fatalf("%s:\n got %q\nwant %q", query, got, want)
	}
}

func (r *rig) eventually(query string, want ...string) {
	r.Helper()
	for began := time.Now(); time.Since(began) < blackbox.Patience && !slices.Equal(r.Must(query).Rows, want); {
		time.Sleep(20 * time.Millisecond)
	}
	r.expect(query, want...)
}

// flush tries again while connectors are on their way back from an outage.
func (r *rig) flush() {
	r.Helper()
	for began := time.Now(); time.Since(began) < blackbox.Patience; time.Sleep(50 * time.Millisecond) {
		if _, err := r.Run("FLUSH", ""); err == nil {
			return
		}
	}
	r.Must("FLUSH")
}

func (r *rig) refused(statement, code, words string) {
	r.Helper()
	_, err := r.Run(statement, "")
	if failure, ok := errors.AsType[*pgconn.PgError](err); !ok || failure.Code != code || !strings.Contains(failure.Message+" "+failure.Hint, words) {
		r.Fatalf("%s: got %v, want %s with %q", statement, err, code, words)
	}
}

func numbers(from, to int) (values []string) {
	for n := from; n <= to; n++ {
		values = append(values, fmt.Sprintf(`{"n": %d}`, n))
	}
	return values
}
