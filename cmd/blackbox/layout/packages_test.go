package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../../.."

// Each layer imports only those after it.
var layers = []string{"cmd", "pgwire", "exec", "planner", "sql", "checkpoint", "state"}

// confined names the only folders that may import something.
var confined = map[string][]string{
	"github.com/pingcap/tidb":              {"sql/parse/skeleton"},
	"github.com/cockroachdb/pebble/v2/vfs": layers,
	"github.com/cockroachdb/pebble":        {"state", "checkpoint"},
	"github.com/twmb/franz-go":             {"exec/connector/kafka"},
	"github.com/prometheus":                {"cmd"},
	"go.etcd.io":                           {"exec/cluster/roster"},
	"google.golang.org/grpc":               {"exec/cluster/peer", "exec/cluster/roster"},
	"github.com/spf13":                     {"cmd"},
	"net":                                  {"cmd", "pgwire", "exec/cluster", "exec/connector", "exec/format/avro", "checkpoint/s3", "checkpoint/backup", "sql/pgtest"},
	"net/url":                              layers,
	"net/netip":                            layers,
}

func below(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return below(name, layer) })
}

// objection says why a folder must not import a package, if it must not.
func objection(folder, imported string) string {
	if own, ok := strings.CutPrefix(imported, "freshet/"); ok && layerOf(own) < layerOf(folder) {
		return "layers import one way: " + strings.Join(layers, ", ")
	}
	for name := imported; name != "."; name = path.Dir(name) {
		if allowed, ok := confined[name]; ok {
			if slices.ContainsFunc(allowed, func(a string) bool { return below(folder, a) }) {
				break
			}
			return "that is for " + strings.Join(allowed, ", ")
		}
	}
	return ""
}

func TestObjection(t *testing.T) {
	for pair, refused := range map[[2]string]bool{
		{"state", "freshet/sql/types"}: true, {"checkpoint/journal", "freshet/sql"}: true, {"planner", "freshet/exec/op"}: true,
		{"exec/op", "net/http"}: true, {"exec/op", "github.com/cockroachdb/pebble/v2"}: true,
		{"exec/op", "freshet/state"}: false, {"exec", "freshet/exec/op"}: false, {"exec", "github.com/cockroachdb/pebble/v2/vfs"}: false,
	} {
		if got := objection(pair[0], pair[1]); (got != "") != refused {
			t.Errorf("%s imports %s: got %q", pair[0], pair[1], got)
		}
	}
}

func TestPackages(t *testing.T) {
	contracts := map[string]int{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join(root, name), nil, parser.ImportsOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		folder := path.Dir(name)
		if layerOf(folder) < 0 {
			t.Errorf("%s is in no layer", name)
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if why := objection(folder, imported); why != "" {
				t.Errorf("%s imports %s, but %s", name, imported, why)
			}
		}
		contracts[folder] += 0
		if file.Doc != nil {
			contracts[folder]++
			if opening := "Package " + file.Name.Name + " "; file.Name.Name != "main" && !strings.HasPrefix(file.Doc.Text(), opening) {
				t.Errorf("the comment of %s does not open with %q", name, opening)
			}
		}
		return nil
	})
	if err != nil || len(contracts) < len(layers) {
		t.Fatalf("found %d packages: %v", len(contracts), err)
	}
	for folder, n := range contracts {
		if n != 1 {
			t.Errorf("%d files of %s open with its contract, and one should", n, folder)
		}
	}
}
