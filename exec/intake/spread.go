package intake

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/types"
)

// Spread is the nodes of a cluster, as the leader's readers use them. A reader polls,
// chooses and keeps watermarks as on one machine; only its pieces run elsewhere.
type Spread interface {
	// Roll is cheap, and returns the same pointer until the nodes change.
	Roll() *Roll
}

// Roll is the nodes at one moment. It never changes.
type Roll struct {
	Leader string
	Nodes  int     // those that are meant to read
	Hosts  []*Host // those of them that are in touch
}

// Host is a node that reads, for as long as it stays in touch.
type Host struct {
	name       string
	workers    int
	open       func(*Recipe) Remote
	slots      chan struct{}
	partitions atomic.Int64 // that all readers have assigned to it
}

// NewHost returns a node that decodes on some goroutines. Open does not wait for it, and
// is nil for the leader itself.
func NewHost(name string, workers int, open func(*Recipe) Remote) *Host {
	workers = max(workers, 1)
	// One more piece than it has workers hides the way there and back.
	return &Host{name: name, workers: workers, open: open, slots: make(chan struct{}, workers+1)}
}

// Remote is the Station of one reader on another node.
type Remote interface {
	// Read may overlap those of other partitions. After an error only Close is called.
	Read(context.Context, Order) (Outcome, error)

	// These do not wait for the node.
	Forget(partition string)
	Close()
}

// ErrHostGone is the error of a Remote whose Host has left the Roll.
var ErrHostGone = errors.New("the node is out of touch")

// Recipe is the part of a Config that a Station needs. It travels as JSON.
type Recipe struct {
	Relation *catalog.Relation
	Secrets  map[string]string // those that its connector names
	Columns  []int
	Filter   *expr.Expr
	Zone     string
	Output   []*expr.Expr
}

// Order asks for one piece. It travels as JSON.
type Order struct {
	Partition, Name   string
	Loan              []byte
	Continues         bool
	Offset            int64
	Budget, Stretches int
	Watermark, Newest types.EventTime
	Now               time.Time
	Widens            bool
}

// Outcome answers an Order. It travels as JSON, but for the chunks.
type Outcome struct {
	Refusal string // why nothing was read; all else is then unset
	Waiting string // why nothing was read yet

	Slice             Slice
	Receipt           []byte
	Watermark, Newest types.EventTime
	Parts             int
	Wasted, Widens    bool
}
