package backup

import (
	"context"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
)

// parallelRemovals keep up with a cluster, which writes an object for each commit.
const parallelRemovals = 8

// Garbage returns the listed objects that are not needed, and that neither m, of an owner
// of that generation, nor a later manifest can name. It changes the listing.
func (m *Manifest) Garbage(own uint64, listing map[string]int64, needed func(key string) bool) (keys []string) {
	for _, o := range m.objects() {
		delete(listing, o.Key)
	}
	for key := range listing {
		fields := validKey.FindStringSubmatch(key)
		if fields == nil || needed(key) {
			continue
		}
		generation, _ := strconv.ParseUint(fields[1], 10, 64)
		last, _ := strconv.ParseUint(fields[2], 10, 64)
		inFlight := generation == own && strings.HasPrefix(key, journalDir) && last > m.Head.Epoch
		if generation <= own && !inFlight {
			keys = append(keys, key)
		}
	}
	return keys
}

// Collect deletes garbage. After a failure it leaves the rest to the next listing.
func Collect(ctx context.Context, s Store, log zerolog.Logger, garbage []string) {
	removals, working := errgroup.WithContext(ctx)
	removals.SetLimit(parallelRemovals)
	for _, key := range garbage {
		if working.Err() != nil {
			break
		}
		removals.Go(func() error { return s.Remove(working, key) })
	}
	if err := removals.Wait(); err != nil && ctx.Err() == nil {
		log.Warn().Err(err).Msg("cannot delete an old file of the backup")
	}
}
