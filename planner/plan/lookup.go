package plan

// ExternalLookup makes a LookupJoin ask a lookup table. Its keys are the table's
// primary key, in order. A left row waits until a right row brings the answer for
// its key, and holds back the watermarks of the output meanwhile.
//
// The right rows come from a Scan of the table, which emits at most one answer for
// a key in an epoch. A bigint that holds an Outcome follows the scan's own columns.
type ExternalLookup struct {
	Outcome int // that right column
}

// Outcome is the kind of an answer. Unless it is Present, only the key is filled in.
type Outcome int64

// The outcomes.
const (
	Present Outcome = iota
	Absent
	Unusable // the rows that asked are left out
)

// AsksOutside reports whether n is a join with a lookup table.
func (n *Node) AsksOutside() bool { return n.LookupJoin != nil && n.LookupJoin.External != nil }

// AnswerScan returns the Scan that brings the answers to a node that AsksOutside.
func (p *Plan) AnswerScan(n *Node) *Node {
	for n = p.Nodes[n.Inputs[1]]; n.Scan == nil; {
		n = p.Nodes[n.Inputs[0]]
	}
	return n
}
