package durable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// WriteFile creates a file and syncs it, but not its name.
func WriteFile(files vfs.FS, path string, write func(io.Writer) error) error {
	file, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Bytes returns what writes data. It writes a copy, which a file may change.
func Bytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(bytes.Clone(data))
		return err
	}
}

// ReadFile returns all of a file.
func ReadFile(files vfs.FS, path string) ([]byte, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// WriteJSON replaces a file, atomically and durably.
func WriteJSON[T any](files vfs.FS, path string, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = WriteFile(files, path+".new", Bytes(data))
	}
	if err == nil {
		err = files.Rename(path+".new", path)
	}
	if err != nil {
		return err
	}
	return SyncDir(files, files.PathDir(path))
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON[T any](files vfs.FS, path string) (value T, err error) {
	data, err := ReadFile(files, path)
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = fmt.Errorf("%s is damaged", path)
	}
	return value, err
}
