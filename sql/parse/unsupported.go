package parse

import (
	"strings"

	"freshet/sql/parse/lex"
)

const (
	hintForeignKey = "Leave it out. A materialized view with NOT EXISTS can list the rows that have no parent."
	hintMerge      = "Use INSERT ... ON CONFLICT, UPDATE ... FROM or DELETE ... USING."
	hintNormalize  = "Normalize the text before it reaches Freshet."
	hintRoles      = "Use CREATE USER, GRANT, REVOKE and ALTER ... OWNER TO on each object, and views to hide rows."
	hintRoutine    = "Put the logic in a view, or in the client."
	hintSequence   = "Use a serial or bigserial column, or a uuid column with DEFAULT gen_random_uuid()."
	hintTwoPhase   = "Commit in one step, with COMMIT."
	hintXML        = "There is no xml type. Use jsonb or text."
)

// A refusal lists features that share a way forward. Each is the keywords it starts with.
type refusal struct {
	features [][]string
	hint     string
}

func refusalOf(features, hint string) refusal {
	r := refusal{hint: hint}
	for feature := range strings.SplitSeq(features, ",") {
		r.features = append(r.features, strings.Fields(feature))
	}
	return r
}

// unsupportedStatements are PostgreSQL's statements that Freshet lacks.
var unsupportedStatements = []refusal{
	refusalOf("merge", hintMerge),
	refusalOf("reassign owned, security label", hintRoles),
	refusalOf("call, do, load", hintRoutine),
	refusalOf("listen, notify", "Use SUBSCRIBE to follow the changes of a table or view."),
	refusalOf("lock", "There are no locks. A transaction whose writes conflict fails with 40001 and can be retried."),
	refusalOf("cluster, reindex", "Storage needs no upkeep. Leave the statement out."),
	refusalOf("import foreign schema", "Use CREATE SOURCE or CREATE LOOKUP TABLE."),
	refusalOf("commit prepared, rollback prepared", hintTwoPhase),
}

// unsupportedObjects can follow CREATE, ALTER or DROP in PostgreSQL.
var unsupportedObjects = []refusal{
	refusalOf("trigger, constraint trigger, event trigger, rule", "React to changes with a materialized view, a sink or SUBSCRIBE."),
	refusalOf("function, procedure, routine, aggregate, operator, cast, language, trusted, procedural, transform, extension", hintRoutine),
	refusalOf("group, policy, owned, default privileges", hintRoles),
	refusalOf("sequence", hintSequence),
	refusalOf("type, domain", "Use a built-in type, with a CHECK constraint if need be."),
	refusalOf("database", "There is one database. Use CREATE SCHEMA."),
	refusalOf("temp, temporary, local, global, unlogged", "Every relation is durable. Create an ordinary one, and drop it when done."),
	refusalOf("recursive view", "Use WITH RECURSIVE in a plain SELECT."),
	refusalOf("foreign, server, subscription", "Use CREATE SOURCE, CREATE LOOKUP TABLE or a table with a connector."),
	refusalOf("publication", "Use CREATE SINK or SUBSCRIBE."),
	refusalOf("system", "Use SET, or the flags of freshet serve. ALTER SYSTEM can only DRAIN NODE and RESUME NODE."),
	refusalOf("collation, conversion, default conversion, text search", "Text is UTF-8 and sorts by bytes. Match it with LIKE or a regular expression."),
	refusalOf("tablespace, statistics, access method, large object", "Freshet manages its own storage. Leave the statement out."),
}

// storageClauses are PostgreSQL's ways to lay out a table.
var storageClauses = []refusal{
	refusalOf("partition by, partition of", "Rows are spread over workers without it. To drop old rows, use APPEND ONLY with a TTL."),
	refusalOf("inherits, of", "List all the columns, and combine tables with a UNION ALL view."),
	refusalOf("tablespace, using, on commit", "Freshet manages its own storage. Leave the clause out."),
}

func (p *parser) refuseStorageClauses() { p.refuseListed(nil, storageClauses) }

// refuseListed fails if a listed feature comes next. A verb, unless nil, is
// the keyword that came before.
func (p *parser) refuseListed(verb *lex.Token, refusals []refusal) {
	for _, r := range refusals {
		for _, keywords := range r.features {
			if verb == nil {
				p.refuseAt(r.hint, keywords...)
			} else if p.is(keywords...) {
				refuse(verb.Pos, strings.ToUpper(verb.Text+" "+strings.Join(keywords, " ")), r.hint)
			}
		}
	}
}

func spell(keywords []*lex.Token) string {
	words := make([]string, len(keywords))
	for i, t := range keywords {
		words[i] = strings.ToUpper(t.Text)
	}
	return strings.Join(words, " ")
}
