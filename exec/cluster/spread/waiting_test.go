//go:build integration

package spread

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"freshet/exec/cluster/peer"
	"freshet/exec/intake"
)

func TestKafkaThatANodeCannotFetch(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.endpoints["b"].Handle(route, func(_ context.Context, s *peer.Stream) error {
		for {
			head, body, err := receive(s)
			if err != nil {
				return err
			}
			var order intake.Order
			if head.Kind == orderKind && json.Unmarshal(body, &order) == nil {
				(&server{stream: s}).answer(head.Piece, intake.Outcome{
					Waiting: "no route to the broker", Receipt: order.Loan, Watermark: order.Watermark, Newest: order.Newest, Parts: 1,
				})
			}
		}
	})
	k := newTopic(r.run(), 1, 3)
	k.produce(100)
	spread := k.consume(k.source(), r)
	spread.matches(k.consume(k.source(), nil))
	if r.must(spread.flush(nil)); strings.Contains(spread.shares(), "b") || len(r.lines("no route")) != 1 {
		t.Errorf("it is read by %q, and the log has %q", spread.shares(), r.lines(""))
	}
}
