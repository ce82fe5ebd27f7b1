//go:build integration

package s3

import (
	"fmt"
	"testing"

	"freshet/cmd/blackbox/rig"
)

const bucket, accessKey, secretKey = rig.Bucket, rig.AccessKey, rig.SecretKey

// store is a SeaweedFS that lasts as long as a test.
type store struct {
	*rig.Store
	t testing.TB
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startStore(t testing.TB) *store {
	s, err := rig.StartStore()
	must(t, err)
	t.Cleanup(s.Close)
	return &store{s, t}
}

func (s *store) start() { must(s.t, s.Start()) }

func (s *store) put(key, text string) { must(s.t, s.Put(s.t.Context(), key, []byte(text))) }

// with returns the options for a prefix.
func (s *store) with(prefix string) string {
	return fmt.Sprintf(`connector = 's3', path = 's3://%s/%s', s3.endpoint_url = 'http://%s', s3.credentials.access = '%s', s3.credentials.secret = '%s'`,
		bucket, prefix, s.Address, accessKey, secretKey)
}
