package durable

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestMakeDirSurvivesAPowerCut(t *testing.T) {
	fs := vfs.NewCrashableMem()
	if err := MakeDir(fs, "a/b/c"); err != nil {
		t.Fatal(err)
	}
	if _, err := fs.CrashClone(vfs.CrashCloneCfg{}).Stat("a/b/c"); err != nil {
		t.Error(err)
	}
}

func TestBlockFileTakesAPartialBlock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	plain, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	file, block := NewBlockFile(plain), append(NewBuffer(BlockBytes), bytes.Repeat([]byte("ab"), BlockBytes/2)...)
	direct := file.Direct()
	if _, err := file.WriteAt(block, 0); err != nil || file.Direct() != direct {
		t.Fatalf("a whole block: %v; direct was %v and is %v", err, direct, file.Direct())
	}
	_, writeErr := file.WriteAt(block[:6], BlockBytes)
	got, readErr := os.ReadFile(path)
	if err := errors.Join(writeErr, readErr, file.Close()); err != nil || string(got) != string(block)+"ababab" {
		t.Errorf("read back %d bytes, %v", len(got), err)
	}
}
