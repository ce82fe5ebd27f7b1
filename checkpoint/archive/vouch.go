package archive

import (
	"context"

	"github.com/rs/zerolog"

	"freshet/checkpoint/backup"
)

// Vouch returns a backup.Refusal unless a store holds the cluster of an identity. It
// waits out an outage.
func Vouch(ctx context.Context, store backup.Store, id string, log zerolog.Logger) error {
	return backup.Persist(ctx, log, func() error {
		m, err := backup.Newest(ctx, store)
		if err == nil && (m == nil || m.Cluster != id) {
			return errForeign(store)
		}
		return err
	})
}

func errForeign(store backup.Store) error {
	return backup.Refuse("%s does not hold the cluster that etcd describes: give --backup that cluster's place, or --cluster a new prefix to start another from what is there", store.URL(""))
}
