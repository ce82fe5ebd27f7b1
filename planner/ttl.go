package planner

import (
	"fmt"
	"time"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// ttlLength returns zero if there is no clause.
func (p *planner) ttlLength(ttl *ast.TTL) (micros int64, err error) {
	if ttl == nil {
		return 0, nil
	}
	if micros, err = p.binder.FixedInterval(ttl.Interval, "TTL"); err == nil && micros <= 0 {
		err = sql.Errorf(sql.InvalidParameterValue, ast.Start(ttl.Interval), "a TTL must be positive")
	}
	return micros, err
}

// followsEventTime chooses the clock of a TTL, given how many inputs have a watermark.
func followsEventTime(ttl *ast.TTL, watermarked, inputs int) (bool, error) {
	if ttl.Clock == ast.DefaultTime {
		return watermarked > 0 && watermarked == inputs, nil
	}
	if ttl.Clock == ast.EventTime && watermarked == 0 {
		return false, bind.Unsupported(ttl.Pos, "a TTL on event time without a watermark",
			"Declare one, as in WATERMARK FOR ts AS ts - INTERVAL '5 seconds', or use ON PROCESSING TIME.")
	}
	return ttl.Clock == ast.EventTime, nil
}

func (p *planner) defineTableTTL(r *catalog.Relation, ttl *ast.TTL) (err error) {
	switch {
	case ttl == nil:
		return nil
	case r.Kind != catalog.Table:
		return bind.Unsupported(ttl.Pos, "a TTL on a "+string(r.Kind), "It stores nothing. Put the TTL on the views and sinks that read it.")
	case !r.AppendOnly:
		return bind.Unsupported(ttl.Pos, "a TTL on a table that is not append-only", "Declare it APPEND ONLY, or DELETE its old rows.")
	}
	if r.TTL.Micros, err = p.ttlLength(ttl); err != nil {
		return err
	}
	watermarked := 0
	if r.HasEventTime() {
		watermarked++
	}
	r.TTL.Forgets = true
	r.TTL.EventTime, err = followsEventTime(ttl, watermarked, 1)
	return err
}

func (p *planner) defineViewTTL(r *catalog.Relation, compiled *plan.Plan, ttl *ast.TTL) (err error) {
	if ttl == nil {
		return nil
	}
	var watermarked, inputs int
	for _, n := range compiled.Nodes {
		if n.Scan == nil || p.Catalog.Relation(n.Scan.Relation).Kind == catalog.LookupTable {
			continue
		}
		if inputs++; p.Catalog.Relation(n.Scan.Relation).HasEventTime() {
			watermarked++
		}
	}
	root := compiled.Root()
	r.TTL.Micros = p.ttl.Micros
	r.TTL.Forgets = r.Kind != catalog.Sink && (root.AppendOnly || root.Expire != nil && root.Expire.Time != nil)
	r.TTL.Renews = root.AppendOnly && root.Expire != nil
	r.TTL.EventTime, err = followsEventTime(ttl, watermarked, inputs)
	return err
}

// ttlTitle is the line of EXPLAIN for a relation's TTL.
func ttlTitle(r *catalog.Relation) string {
	clock := "processing"
	if r.TTL.EventTime {
		clock = "event"
	}
	title := fmt.Sprintf("TTL %s on %s time", time.Duration(r.TTL.Micros)*time.Microsecond, clock)
	if r.Kind == catalog.Sink {
		return title
	}
	return title + ", stored rows: retention ttl"
}
