package spread

import (
	"encoding/binary"
	"errors"

	"freshet/exec/cluster/peer"
)

const route = "spread"

// label is the head of a message.
type label struct {
	Kind           kind
	Station, Piece uint64
}

type kind byte

// The kinds of message, with their bodies.
const (
	openKind   kind = iota // an intake.Recipe
	orderKind              // an intake.Order
	forgetKind             // the ID of a partition
	closeKind
	pingKind // is sent back

	chunkKind   // rows of a piece, which precede its outcome
	outcomeKind // an intake.Outcome
)

var errProtocol = errors.New("a message from another node makes no sense")

func (l label) on(body []byte) peer.Message {
	head, _ := binary.Append(nil, binary.BigEndian, l) // a label has a fixed size
	return peer.Message{Head: head, Body: body}
}

func receive(s *peer.Stream) (l label, body []byte, err error) {
	m, err := s.Receive()
	if err != nil {
		return l, nil, err
	}
	if _, err := binary.Decode(m.Head, binary.BigEndian, &l); err != nil {
		return l, nil, errProtocol
	}
	return l, m.Body, nil
}
