// Package blackhole is a sink that keeps nothing. It measures a query without
// the cost of storing or writing its result.
package blackhole

import (
	"context"
	"time"

	"freshet/sql/vec"
)

// Sink is a connector.Discarder. It does not even keep the last epoch.
type Sink struct{}

// Open returns 0.
func (Sink) Open(context.Context) (uint64, error) { return 0, nil }

// Write drops the changes.
func (Sink) Write(uint64, *vec.Batch) error { return nil }

// EndEpoch does nothing.
func (Sink) EndEpoch(uint64) error { return nil }

// Due returns a time long past, since a commit costs nothing.
func (Sink) Due() time.Time { return time.Time{} }

// Commit does nothing.
func (Sink) Commit() error { return nil }

// Close does nothing.
func (Sink) Close() {}

// Discards marks the type.
func (Sink) Discards() {}
