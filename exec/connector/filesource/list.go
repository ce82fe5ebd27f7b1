package filesource

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"freshet/exec/connector"
	"freshet/sql"
)

// entry is a regular file as a poll has found it.
type entry struct {
	name string // as the user would write it
	path string // absolute, and allowed by Resolve
	status
}

// listing is what a source's path names, in name order. A file with several
// names appears once.
type listing struct {
	entries []entry
	root    string // the part of the path before any wildcard
	glob    bool
	missing bool // root does not exist
}

type lister struct {
	listing
	env     connector.Env
	seen    map[identity]bool
	parents []string // the folders being walked, to which no link may lead back
}

const wildcards = "*?["

func (s *source) list() (listing, error) {
	l := lister{env: s.env, seen: map[identity]bool{}}
	l.root = filepath.Clean(s.path)
	path, found, err := s.locate(l.root)
	var patterns []string
	if first := strings.IndexAny(l.root, wildcards); first >= 0 && err == nil && found.kind == absent {
		dir, _ := filepath.Split(l.root[:first])
		patterns = strings.Split(l.root[len(dir):], string(filepath.Separator))
		l.root, l.glob = filepath.Clean(dir), true
		path, found, err = s.locate(l.root)
	}
	if err != nil {
		return listing{}, err
	}
	for _, pattern := range patterns {
		if _, err := filepath.Match(pattern, ""); err != nil || pattern != "**" && strings.Contains(pattern, "**") {
			return listing{}, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "path %q is not a valid glob", s.path).
				WithHint("Use *, ? and [a-z] within a name, and ** alone for any number of folders.")
		}
	}
	switch {
	case found.kind == folder:
		err = l.walk(l.root, path, patterns)
	case found.kind == absent || l.glob:
		l.missing = true
	case found.kind == regular:
		l.entries = []entry{{l.root, path, found}}
	default:
		err = sql.Errorf(sql.WrongObjectType, sql.NoPos, "path %q is neither a regular file nor a folder", s.path).
			WithHint("A source must be able to read its input again. Use COPY for a pipe.")
	}
	return l.listing, err
}

// locate resolves a name, and looks at what is there.
func (s *source) locate(name string) (path string, found status, err error) {
	if path, err = s.env.Resolve(name); err != nil {
		return "", status{}, err
	}
	found, err = statPath(path)
	return path, found, err
}

// walk adds the files below a folder that match patterns, one for each level.
// Without patterns all do.
func (l *lister) walk(name, path string, patterns []string) error {
	if slices.Contains(l.parents, path) {
		return nil
	}
	l.parents = append(l.parents, path)
	defer func() { l.parents = l.parents[:len(l.parents)-1] }()
	children, err := os.ReadDir(path)
	if err != nil && !connector.IsMissing(err) {
		return connector.FileError(err)
	}
	for _, child := range children {
		for _, rest := range descend(patterns, child.Name()) {
			err := l.visit(filepath.Join(name, child.Name()), filepath.Join(path, child.Name()), child.Type(), rest)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// descend returns each way in which patterns can go on below a name.
func descend(patterns []string, name string) [][]string {
	switch {
	case len(patterns) > 0 && patterns[0] == name:
		return [][]string{patterns[1:]}
	case name[0] == '.' || name[0] == '_':
		return nil
	case len(patterns) == 0:
		return [][]string{nil}
	case patterns[0] == "**":
		return append(descend(patterns[1:], name), patterns)
	}
	if matched, _ := filepath.Match(patterns[0], name); matched {
		return [][]string{patterns[1:]}
	}
	return nil
}

// visit looks at the child of a resolved folder. Only a link or a folder can
// lead to where Resolve forbids, and such a folder is the data directory.
func (l *lister) visit(name, path string, mode fs.FileMode, patterns []string) error {
	if mode&(fs.ModeSymlink|fs.ModeDir) != 0 {
		var err error
		path, err = l.env.Resolve(path)
		if err != nil && mode.IsDir() && sql.AsError(err).Code == sql.InsufficientPrivilege {
			return nil
		} else if err != nil {
			return err
		}
	}
	found, err := statPath(path)
	switch {
	case found.kind == folder:
		return l.walk(name, path, patterns)
	case found.kind == regular && len(patterns) == 0 && !l.seen[found.identity]:
		l.seen[found.identity] = true
		l.entries = append(l.entries, entry{name, path, found})
	}
	return err
}

// neighbours returns the regular files directly in a folder, whatever their names.
func (s *source) neighbours(dir string) (map[identity]entry, error) {
	path, err := s.env.Resolve(dir)
	if err != nil {
		return nil, err
	}
	children, err := os.ReadDir(path)
	if err != nil && !connector.IsMissing(err) {
		return nil, connector.FileError(err)
	}
	entries := map[identity]entry{}
	for _, child := range children {
		e := entry{name: filepath.Join(dir, child.Name()), path: filepath.Join(path, child.Name())}
		if e.status, err = statPath(e.path); err != nil {
			return nil, err
		}
		if e.kind == regular {
			entries[e.identity] = e
		}
	}
	return entries, nil
}
