// Package script plays sqllogictest-style scripts against a real server.
//
// A blank line ends a record, and # starts a comment between records. Values are
// separated by spaces, with NULL and (empty). Patterns are regular expressions
// that ignore case.
//
//	statement ok                    it succeeds
//	statement count N               its command tag reports N rows
//	statement tag TAG               its command tag is TAG
//	statement notice PATTERN        it succeeds with a matching notice or warning
//	statement error (CODE) PATTERN  it fails so; the pattern sees message, detail, hint and context
//	query [rowsort] [eventually]    it returns the rows after ----: in any order, or within 15 seconds
//	query matches                   each pattern after ---- occurs in its rows
//	append PATH                     adds the following lines to a file below --files
//	connection NAME                 later records use that connection; the first is "main"
//	restart, crash                  stops the server with SIGTERM or SIGKILL, and starts it again
//	nocrash                         the rest relies on its sessions, so Mode.CrashAlways spares it
//	nocluster                       the rest holds only for a single server
//
// The lines after ---- in a statement are the data of COPY FROM STDIN, and a query
// may be a COPY TO STDOUT.
//
// A Markdown page is one script, made of its code blocks that are marked "slt",
// which hold records, or "sql script", which hold plain SQL. There a statement ends
// with a semicolon at the end of a line, and must succeed; the comments
// "-- => row" that follow it are the rows that it must return. Other marks are:
//
//	sh script           commands, which run in the directory of --files
//	sql script SERVICE  SQL that needs kafka, postgres, s3 or webhook: see PlayManual
//	sql remote DB       SQL for that database of PostgreSQL itself
//	sql syntax          grammar, which cannot run
package script

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	separator = "----"
	rowPrefix = "-- => "
)

// Script is a parsed file.
type Script struct {
	path    string
	lines   []string
	records []record
	// Unmarked has the lines at which a page has SQL that nothing plays.
	Unmarked []int
}

type record struct {
	line  int // from 1
	words []string
	body  string
	below []string // expected rows, patterns or COPY data

	service  string // without which it is passed over
	database string // of PostgreSQL, if it runs there

	// lines[from:to] spell below, as lead and then each row behind prefix.
	from, to int
	lead     []string
	prefix   string
}

// Load reads a script or, by its extension, a Markdown page.
func Load(path string) (*Script, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, string(text))
}

// Empty reports whether there is nothing to play without a service.
func (s *Script) Empty() bool {
	return !slices.ContainsFunc(s.records, func(r record) bool { return r.service == "" })
}

func parse(path, text string) (*Script, error) {
	s := &Script{path: path, lines: strings.Split(text, "\n")}
	if filepath.Ext(path) == ".md" {
		return s, s.parseMarkdown()
	}
	return s, s.parseRecords(0, len(s.lines))
}

// skip returns the first line in [at, end) that is not of the given sort, or end.
func (s *Script) skip(at, end int, sort func(line string) bool) int {
	for at < end && sort(strings.TrimSpace(s.lines[at])) {
		at++
	}
	return at
}

func (s *Script) parseRecords(at, end int) error {
	for {
		if at = s.skip(at, end, func(line string) bool { return line == "" || line[0] == '#' }); at == end {
			return nil
		}
		r := record{line: at + 1, words: strings.Fields(s.lines[at]), lead: []string{separator}}
		if !r.wellFormed() {
			return fmt.Errorf("%s:%d: unknown record %q", s.path, r.line, s.lines[at])
		}
		if at++; slices.Contains([]string{"statement", "query", "append"}, r.words[0]) {
			r.to = s.skip(at, end, func(line string) bool { return line != "" })
			r.from = s.skip(at, r.to, func(line string) bool { return line != separator || r.words[0] == "append" })
			r.body, r.below = strings.Join(s.lines[at:r.from], "\n"), s.lines[min(r.from+1, r.to):r.to]
			at = r.to
		}
		s.records = append(s.records, r)
	}
}

func (r record) wellFormed() bool {
	switch args := r.words[1:]; r.words[0] {
	case "statement":
		return len(args) == 1 && (args[0] == "ok" || args[0] == "error") ||
			len(args) > 1 && slices.Contains([]string{"count", "tag", "notice", "error"}, args[0])
	case "query":
		return !slices.ContainsFunc(args, func(arg string) bool { return arg != "rowsort" && arg != "eventually" && arg != "matches" })
	case "append", "connection":
		return len(args) == 1
	case "restart", "crash", "nocrash", "nocluster":
		return len(args) == 0
	}
	return false
}

func (r record) has(word string) bool { return slices.Contains(r.words[1:], word) }

// rewritten returns the file with new expected rows for some records, by their index.
func (s *Script) rewritten(rows map[int][]string) string {
	var lines []string
	at := 0
	for i, r := range s.records {
		if got, ok := rows[i]; ok {
			lines = slices.Concat(lines, s.lines[at:r.from], r.lead)
			for _, row := range got {
				lines = append(lines, r.prefix+row)
			}
			at = r.to
		}
	}
	return strings.Join(append(lines, s.lines[at:]...), "\n")
}
