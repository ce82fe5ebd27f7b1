package session

import "context"

// Planning runs work that parses and plans, so that the end of ctx or of
// statement_timeout stops it.
func (s *Session) Planning(ctx context.Context, work func() error) error {
	if timeout := s.settings.StatementTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimeout)
		defer cancel()
	}
	s.stopPlanning = ctx.Done()
	err := work()
	if s.stopPlanning = nil; err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
