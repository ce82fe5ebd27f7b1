package main

import (
	"flag"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"freshet/cmd/blackbox"
	"freshet/cmd/blackbox/script"
)

var update = flag.Bool("update", false, "rewrite the rows that scripts expect")

func TestMain(m *testing.M) { blackbox.Main(m) }

// TestScripts plays the scripts under testdata/scripts, and the marked examples
// of the documentation. To play one, in one mode:
//
//	go test ./cmd/freshet -run Scripts/session/cursors/workers=1
func TestScripts(t *testing.T) {
	modes := map[string]script.Mode{
		"workers=1": {Workers: 1},
		"workers=5": {Workers: 5},
		"crash":     {Workers: 2, CrashAlways: true},
	}
	if testing.Short() {
		modes = map[string]script.Mode{"workers=5": modes["workers=5"]}
	}
	if *update {
		modes = map[string]script.Mode{"workers=1": {Workers: 1, Update: true}}
	}
	for name, s := range loadScripts(t) {
		for modeName, mode := range modes {
			t.Run(name+"/"+modeName, func(t *testing.T) {
				t.Parallel()
				s.Play(t, mode)
			})
		}
	}
}

func loadScripts(t *testing.T) map[string]*script.Script {
	const root = "../../"
	paths, err := filepath.Glob(root + "docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	readme, err := filepath.Glob(root + "*.md")
	if err != nil {
		t.Fatal(err)
	}
	err = filepath.WalkDir(root+"testdata/scripts", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".slt" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	scripts := map[string]*script.Script{}
	for _, path := range append(paths, readme...) {
		s, err := script.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if name := strings.TrimPrefix(strings.TrimPrefix(path, root), "testdata/scripts/"); !s.Empty() {
			scripts[strings.TrimSuffix(name, filepath.Ext(name))] = s
		}
	}
	if len(scripts) == 0 {
		t.Fatal("found no scripts")
	}
	return scripts
}
