//go:build integration

package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

// A sink feeds a source through a topic, while both get other credentials.
func TestNewCredentialsLoseNothing(t *testing.T) {
	users := []kfake.Opt{kfake.SeedTopics(2, "t"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "ann-word"), kfake.Superuser("PLAIN", "bob", "bob-word")}
	r := newRig(t, users...)
	r.Must("CREATE SECRET p AS 'ann-word'; CREATE TABLE feed (n int) APPEND ONLY")
	r.Must("CREATE SINK k FROM feed" + r.with("t", "username = 'ann'", "password = SECRET p") + "FORMAT PLAIN")
	r.Must("CREATE SOURCE s (n int)" + r.with("t", "username = 'ann'", "password = SECRET p"))
	r.Must("CREATE MATERIALIZED VIEW v AS SELECT count(*), count(DISTINCT n) AS different FROM (TABLE s UNION ALL TABLE s) AS twice")
	r.refused("ALTER SECRET p AS 'wrong-word'", "08006", "keeps its old options")
	r.refused("ALTER SOURCE s SET (topic = 'other')", "0A000", "topic")
	for round, change := range []string{
		"ALTER SOURCE s SET (username = 'bob', password = 'bob-word')",
		"ALTER SINK k SET (username = 'bob', password = 'bob-word', sasl_mechanism = 'plain')",
		"ALTER SOURCE s SET (brokers = '" + r.brokers[1] + "', username = 'ann', password = SECRET p)",
	} {
		r.Must(fmt.Sprintf("INSERT INTO feed SELECT generate_series(%d, %d)", 1000*round, 1000*round+999))
		r.Must(change)
	}
	r.expect("FLUSH; FLUSH; TABLE v", "6000 3000")

	r.cluster.Close()
	r.options = append(users[:2:2], kfake.Superuser("PLAIN", "ann", "new-word"), users[3])
	r.startCluster()
	r.Must("ALTER SECRET p AS 'new-word'")
	r.crash()
	shown := strings.Join(append(r.Must("SHOW CREATE SINK k").Rows, r.Must("SHOW CREATE SOURCE s").Rows...), "\n")
	if strings.Contains(shown+r.server.Log(), "-word") || !strings.Contains(shown, "'plain')") || !strings.Contains(shown, r.brokers[1]) {
		t.Errorf("the definitions are\n%s", shown)
	}
	r.Must("CREATE TABLE probe (n int)" + r.with("t", "username = 'ann'", "password = SECRET p"))
}
