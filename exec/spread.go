package exec

import (
	"cmp"
	"fmt"
	"strings"

	"freshet/exec/intake"
	"freshet/sql"
	"freshet/sql/catalog"
)

// nodesOf returns what names the node that reads each partition of one input of a
// relation. On a single server the names are empty.
func (e *Engine) nodesOf(owner catalog.ID, scan int) func(partition string) string {
	if e.config.Spread == nil {
		return func(string) string { return "" }
	}
	leader := e.config.Spread.Roll().Leader
	readers, _ := e.connectors.running()
	for _, r := range readers {
		if r.owner == owner && r.scan == scan {
			return func(partition string) string { return cmp.Or(r.Node(partition), leader) }
		}
	}
	return func(string) string { return leader }
}

// warnOfScarcity tells the creator of a relation of each source that leaves nodes idle.
func (e *Engine) warnOfScarcity(owner catalog.ID, notice func(sql.Notice)) {
	if e.config.Spread == nil {
		return
	}
	nodes, told := e.config.Spread.Roll().Nodes, map[catalog.ID]bool{}
	readers, _ := e.connectors.running()
	for _, r := range readers {
		partitions := r.Status().Partitions
		if r.owner != owner || told[r.source.ID] || !intake.Scarce(partitions, nodes) {
			continue
		}
		told[r.source.ID] = true
		hint := "Each file is a partition: split the input into at least %d files."
		switch strings.ToLower(r.source.Connector.Name) {
		case "kafka":
			hint = "Give the topic at least %d partitions."
		case "generator", "datagen":
			hint = "Create it with partitions = %d or more."
		}
		notice(sql.Notice{
			Warning: true, Code: sql.Warning, Hint: fmt.Sprintf(hint, nodes),
			Message: fmt.Sprintf("%s %q has fewer partitions (%d) than there are nodes to read it (%d)", r.source.Kind, r.source.DisplayName(), partitions, nodes),
		})
	}
}
