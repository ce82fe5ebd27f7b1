package connector

import (
	"os"
	"path/filepath"
	"testing"

	"freshet/sql"
)

func TestResolve(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	files := filepath.Join(top, "files")
	for _, dir := range []string{"files/in", "files/data", "files2"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	links := map[string]string{"near": "in", "far": "../files2", "dangling": "../nowhere/x", "stored": "data", "loop": "loop"}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(files, name)); err != nil {
			t.Fatal(err)
		}
	}
	env := Env{FilesDir: files, DataDir: filepath.Join(files, "data")}
	for path, want := range map[string]string{
		".": "", "in/": "in", "in/new/deep": "in/new/deep", "near/x": "in/x", "data2": "data2", "..x": "..x", files + "/in": "in",
	} {
		if got, err := env.Resolve(path); err != nil || got != filepath.Join(files, want) {
			t.Errorf("Resolve(%q) = %q, %v", path, got, err)
		}
	}
	denied := sql.InsufficientPrivilege
	for path, want := range map[string]sql.Code{
		"..": denied, "../files2": denied, top: denied, "far/new": denied, "dangling": denied, "dangling/y": denied,
		"data": denied, "stored/x": denied, "in/../data/x": denied, "loop": sql.IOError, "a\x00b": sql.InvalidParameterValue,
	} {
		if got, err := env.Resolve(path); err == nil || sql.AsError(err).Code != want {
			t.Errorf("Resolve(%q) = %q, %v; want %s", path, got, err, want)
		}
	}
}
