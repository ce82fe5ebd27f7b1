//go:build integration

package clients

import (
	"strings"
	"testing"

	"freshet/cmd/blackbox"
)

const furniture = `
CREATE SCHEMA shop;
CREATE TABLE shop."Odd name" (n bigserial, tag varchar(5) DEFAULT 'x' UNIQUE, CONSTRAINT positive CHECK (n > 0));
CREATE INDEX by_region ON orders (region, amount);
CREATE VIEW large AS SELECT id FROM orders WHERE amount > 5;
CREATE SOURCE clicks (url text) WITH (connector = 'file', path = 'hidden-path/') FORMAT PLAIN ENCODE JSON;
CREATE SINK archive FROM totals WITH (connector = 'blackhole');
CREATE USER ann; GRANT SELECT ON orders TO ann;
COMMENT ON TABLE orders IS 'what was sold'; COMMENT ON COLUMN orders.region IS 'where'`

// descriptions has, for each command, parts of what it prints.
var descriptions = map[string][]string{
	`\d`: {"public | archive | foreign table", "public | large | view", "public | orders | table | postgres", "public | totals | materialized view"},
	`\d+ orders`: {
		"region | text | | not null | | extended | | | where", "amount | numeric(12,2) | | | 0",
		`"orders_pkey" PRIMARY KEY, btree (id)`, `"by_region" btree (region, amount)`,
	},
	`\d shop.*`:        {`Table "shop.Odd name"`, "'x'::character varying", `UNIQUE CONSTRAINT, btree (tag)`, `"positive" CHECK (n > 0)`},
	`\d+ totals`:       {"total | numeric", "View definition: SELECT region, sum(amount) AS total FROM orders GROUP BY region;"},
	`\d+ by_region`:    {"amount | numeric(12,2) | yes | amount", `btree, for table "public.orders"`},
	`\d+ clicks`:       {"url | text", "Server: file", "kind 'source'"},
	`\d freshet.views`: {"held_back_by | text"},
	`\dt+`:             {"bytes | what was sold", "(1 row)"},
	`\dv`:              {"large", "(1 row)"},
	`\dm`:              {"totals", "(1 row)"},
	`\di`:              {"by_region | index | postgres | orders", "(2 rows)"},
	`\det+`:            {"archive | blackhole", "clicks | file"},
	`\dn+`:             {"freshet", "public", "shop", "(3 rows)"},
	`\du+`:             {"ann |", "postgres | Superuser"},
	`\dp orders`:       {"ann=r/postgres"},
	`\l+`:              {"freshet | postgres | UTF8 | C"},
	`\df+ left`:        {"left | text | text, integer | func | immutable"},
	`\da count`:        {`count | bigint | "any"`},
	`\do ||`:           {"|| | text | text | text"},
	`\dT+ int8`:        {"bigint | int8 | 8"},
	`\dconfig search*`: {`search_path | "$user", public`},
	`\sv large`:        {"CREATE OR REPLACE VIEW public.large AS SELECT id FROM orders WHERE amount > 5"},
}

// otherCommands list what Freshet lacks, or little of interest. They must not fail.
const otherCommands = `\dA+ \dAc \dAf \dAo \dAp \db+ \dc+ \dC+ \dd \dD+ \ddp \des+ \deu+ \dew+ \df \dF \dFd \dFp \dFt \dl+ \dL+ \dO+ \dP+ \drds \dRp \dRs+ \ds+ \dT \dx \dX \dy+ \dS+`

func TestPsqlDescribes(t *testing.T) {
	bothWays(t, func(t *testing.T, s target) {
		s.Connect().Must(furniture)
		for command, parts := range descriptions {
			output := blackbox.Squeeze(s.run("psql", "--command", command))
			for _, part := range parts {
				if !strings.Contains(output, part) || strings.Contains(output, "hidden-path") {
					t.Errorf("%s lacks %q, or shows a connector's option:\n%s", command, part, output)
				}
			}
		}
		args := []string{"--set", "ON_ERROR_STOP=1"}
		for command := range strings.FieldsSeq(otherCommands) {
			args = append(args, "--command", command)
		}
		s.run("psql", args...)
	})
}
