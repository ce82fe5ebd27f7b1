package connector

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"freshet/sql"
)

// maxDanglingLinks bounds a chain of links whose last target does not exist.
const maxDanglingLinks = 40

// Resolve returns the absolute form of a user's path, which is relative to
// FilesDir and need not exist. Symbolic links are followed in the part that
// does. A path outside FilesDir or inside DataDir fails with 42501.
func (e Env) Resolve(path string) (string, error) {
	if strings.ContainsRune(path, 0) {
		return "", sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "path %q contains a zero byte", path)
	}
	root, err := realPath(e.FilesDir, maxDanglingLinks)
	if err != nil {
		return "", FileError(err)
	}
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(root, path)
	}
	outside := sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "path %q is outside the files directory", path).
		WithHint("Use a path below %s, or start the server with another --files.", root)
	resolved, err := realPath(full, maxDanglingLinks)
	switch {
	case err != nil && contains(root, filepath.Clean(full)):
		return "", FileError(err)
	case err != nil || !contains(root, resolved):
		return "", outside
	case e.DataDir == "":
		return resolved, nil
	}
	data, err := realPath(e.DataDir, maxDanglingLinks)
	if err != nil {
		return "", FileError(err)
	}
	if contains(data, resolved) {
		return "", sql.Errorf(sql.InsufficientPrivilege, sql.NoPos, "path %q is inside the data directory", path).
			WithHint("Use another path below %s.", root)
	}
	return resolved, nil
}

// realPath follows links also where their target is missing, since creating the
// path would create the target.
func realPath(path string, links int) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !IsMissing(err) || path == filepath.Dir(path) {
		return resolved, err
	}
	parent, err := realPath(filepath.Dir(path), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return path, nil
	case links == 0:
		return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
	case !filepath.IsAbs(target):
		target = filepath.Join(parent, target)
	}
	return realPath(target, links-1)
}

func contains(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// IsMissing reports whether err says that a path names nothing.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// FileError gives a failure of the file system its SQLSTATE.
func FileError(err error) *sql.Error {
	code := sql.IOError
	switch {
	case IsMissing(err):
		code = sql.UndefinedFile
	case errors.Is(err, fs.ErrPermission):
		code = sql.InsufficientPrivilege
	case errors.Is(err, syscall.ENOSPC):
		code = sql.DiskFull
	}
	return sql.Errorf(code, sql.NoPos, "%v", err)
}
