// Package crew runs the operators of all views on the nodes of a cluster.
//
// The shards are cut into parcels. Each is a store of its own, and one worker of
// every view. A node's Server hosts some parcels for one leader, whose Crew sends it
// input and orders and takes its output. Hosts send the rows of exchanges straight
// to each other.
//
// Nothing here recovers. A host that fails or is lost fails the crew, unless it has
// no parcel, and a new crew starts from the last checkpoint.
package crew

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"sync"

	"freshet/checkpoint/archive"
	"freshet/checkpoint/backup"
	"freshet/checkpoint/vault"
	"freshet/exec/cluster/peer"
	"freshet/exec/flow"
	"freshet/exec/meter"
	"freshet/sql"
	"freshet/state"
)

// The routes of the streams from the leader to a host, and between hosts.
const (
	ordersRoute = "orders"
	mailRoute   = "mail"
)

// label is the head of a message. The body is a chunk of rows, or a gob.
type label struct {
	kind         kind
	run          uint64
	node, worker int
}

type kind byte

const (
	gobKind kind = iota // a command, a reply or a greeting

	shareKind // from the leader
	outputKind
	forgetKind

	letterKind // between hosts
	countedKind
	takenKind
	arriveKind

	kinds
)

const labelBytes = 17

func (l label) on(body []byte) peer.Message {
	head := binary.BigEndian.AppendUint64(append(make([]byte, 0, labelBytes), byte(l.kind)), l.run)
	head = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(head, uint32(l.node)), uint32(l.worker))
	return peer.Message{Head: head, Body: body}
}

var errProtocol = errors.New("a message from another node makes no sense")

func readLabel(head []byte) (label, error) {
	if len(head) != labelBytes || kind(head[0]) >= kinds {
		return label{}, errProtocol
	}
	return label{kind(head[0]), binary.BigEndian.Uint64(head[1:]), int(binary.BigEndian.Uint32(head[9:])), int(binary.BigEndian.Uint32(head[13:]))}, nil
}

// link is a stream that carries rows, and values of one type in each direction.
type link[Out, In any] struct {
	*peer.Stream

	sending sync.Mutex
	out, in bytes.Buffer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newLink[Out, In any](s *peer.Stream) *link[Out, In] {
	l := &link[Out, In]{Stream: s}
	l.encoder, l.decoder = gob.NewEncoder(&l.out), gob.NewDecoder(&l.in)
	return l
}

// tell may be called from any goroutine.
func (l *link[Out, In]) tell(value *Out) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.out.Reset()
	if err := l.encoder.Encode(value); err != nil {
		return err
	}
	return l.Send(label{kind: gobKind}.on(bytes.Clone(l.out.Bytes())))
}

// next returns a value, or else a label and its rows.
func (l *link[Out, In]) next() (*In, label, []byte, error) {
	m, err := l.Receive()
	if err != nil {
		return nil, label{}, nil, err
	}
	head, err := readLabel(m.Head)
	if err != nil || head.kind != gobKind {
		return nil, head, m.Body, err
	}
	l.in.Write(m.Body)
	value := new(In)
	return value, head, nil, l.decoder.Decode(value)
}

type verb byte

// A host obeys these in order, but for abort.
const (
	hello verb = iota + 1
	meet
	prefetch
	take
	place
	give
	open
	shut
	drop
	abandon
	dropTables
	run
	endEpoch
	save
	committed
	awaited
	keys
	sizes
	figures
	commence
	abort
)

// command is from the leader. Each verb uses some of its fields.
type command struct {
	Verb verb
	ID   uint64 // of the reply, or 0 for none

	Generation    uint64
	Seat, Parcels int
	Addresses     map[int]string // by seat
	Owners        []int          // the seat of each parcel
	Images        map[int]backup.Image
	Epoch         uint64
	Parcel        int

	Group      uint32
	Blueprints [][]byte // as JSON, which is how plans are stored
	Tables     []state.TableID
	Node       int
	All        bool
	Run        uint64
	Order      *flow.Order
}

// reply is from a host. One without an ID answers no command.
type reply struct {
	ID    uint64
	Fault *fault

	Workers int
	Report  *flow.Report
	Saved   map[int]vault.Saved
	Bytes   int64
	Awaited [][]byte
	Samples []meter.Sample
	Sizes   []state.TableSize
	Figures Figures

	Load    archive.Load
	HasLoad bool
	Worker  int
	Failed  *flow.FailedRow
	Leaving bool
}

// fault is an error on its way to the leader.
type fault struct {
	Text  string
	Blame int // the seat that could not be reached, or 0

	// One of these makes it a failure of a view alone.
	SQL     *sql.Error
	Panic   *flow.Panic
	Aborted bool
}

// unreachable is a host's failure to reach another.
type unreachable struct {
	seat int
	error
}

var errAborted = errors.New("another node has failed the view")

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	f := &fault{Text: err.Error(), Aborted: errors.Is(err, errAborted)}
	if lost, ok := errors.AsType[unreachable](err); ok {
		f.Blame = lost.seat
	}
	f.SQL, _ = errors.AsType[*sql.Error](err)
	f.Panic, _ = errors.AsType[*flow.Panic](err)
	return f
}

func (f *fault) ofView() bool { return f.SQL != nil || f.Aborted }

// greeting opens a stream between two hosts, and is sent back.
type greeting struct {
	Generation uint64
	From, To   int
}
