package kafka

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"freshet/exec/connector"
	"freshet/exec/format"
	"freshet/exec/format/codec"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
)

// The starts that are no time.
const (
	earliest = -2
	latest   = -1
)

type source struct {
	*cluster
	relation *catalog.Relation
	input    format.MessageInput
	start    int64 // earliest, latest, or milliseconds since 1970
	follow   bool

	skips       int
	skipCommand string
}

// NewSource reads the options of a source or table on one topic.
func NewSource(env connector.Env, r *catalog.Relation, options *option.Reader, zone *time.Location) (connector.Source, error) {
	c := readCluster(env, options)
	input, err := codec.NewMessageInput(r, c.topic, options, zone)
	if err != nil {
		return nil, err
	}
	return &source{
		cluster: c, relation: r, input: input,
		start: readStart(options, zone), follow: options.Bool("follow", true), skips: r.Connector.Skips,
		skipCommand: fmt.Sprintf("ALTER %s %s.%s SKIP LOST", strings.ToUpper(string(r.Kind)), ast.QuoteIdent(r.Schema), ast.QuoteIdent(r.Name)),
	}, nil
}

func readStart(options *option.Reader, zone *time.Location) int64 {
	const millisOption = "scan.startup.timestamp.millis"
	name := options.Spelling("start", "scan.startup.mode")
	start, named := options.Lookup(name)
	if millis := options.Int(millisOption, earliest, 0, math.MaxInt64); millis != earliest {
		if named && !strings.EqualFold(start, "timestamp") {
			options.Invalid(name, "'timestamp', or leave out "+millisOption)
		}
		return millis
	}
	switch {
	case !named, strings.EqualFold(start, "earliest"):
		return earliest
	case strings.EqualFold(start, "latest"):
		return latest
	}
	micros, err := types.ParseTimestampTZ([]byte(start), zone)
	if err != nil || micros < 0 || micros == math.MaxInt64 {
		options.Invalid(name, "earliest, latest, or a time such as '2025-01-01 00:00:00+00'")
	}
	return (micros + 999) / 1000
}

// Check implements connector.Source.
func (s *source) Check(ctx context.Context) error {
	if err := s.reach(ctx); err != nil {
		return err
	}
	return s.input.Check(ctx)
}

// Bounded implements connector.Source.
func (s *source) Bounded() bool { return !s.follow }

// Open implements connector.Source.
func (s *source) Open(columns []int, positions map[string][]byte) (connector.Scan, error) {
	opened := &scan{source: s, columns: columns, changed: make(chan struct{}), brokers: map[int32]bool{}}
	for number := range len(positions) {
		from, err := decodePosition(positions[strconv.Itoa(number)])
		if err != nil {
			return nil, err
		}
		opened.add(from)
	}
	var err error
	opened.fetching, opened.stop = context.WithCancel(context.Background())
	if opened.client, err = s.connect(opened.fetching); err != nil {
		opened.stop()
		return nil, err
	}
	return opened, nil
}
