package main

import (
	"context"
	"fmt"
	"slices"

	"freshet/cmd/freshet-bench/nexmark"
)

// checkAnswers fails unless each query, as a stored view, ends with PostgreSQL's rows.
func (b *bench) checkAnswers(ctx context.Context) error {
	checked := 0
	for _, check := range nexmark.Checks {
		checkAll := func(s *server) error {
			for _, query := range check.Queries {
				if slices.Contains(b.queries, query) {
					if err := checkAnswer(ctx, s, check.DataSet, query); err != nil {
						return err
					}
					checked++
				}
			}
			return nil
		}
		var err error
		if b.cluster {
			err = b.withClusterSources(ctx, check.DataSet, nil, func(c *cluster) error { return checkAll(c.server) })
		} else {
			err = b.withSources(ctx, check.DataSet, false, checkAll)
		}
		if err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(b.out, "All %d answers equal PostgreSQL's.\n\n", checked)
	return err
}

func checkAnswer(ctx context.Context, s *server, d nexmark.DataSet, query string) error {
	if err := s.run(ctx, createView("v", nexmark.Freshet.Query(query)), "FLUSH"); err != nil {
		return err
	}
	answer, err := d.Answer(ctx, s.conn, query, "SELECT * FROM v")
	if err != nil {
		return err
	}
	if !nexmark.Right(answer) {
		return fmt.Errorf("PostgreSQL's answer differs from this one (data set, query, rows, hash): %s", answer)
	}
	return s.run(ctx, "DROP MATERIALIZED VIEW v")
}
