package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"freshet/exec"
	"freshet/pgwire/session"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/parse"
	"freshet/sql/vec"
)

// unfinishedInit is in the data directory while --init runs. DDL cannot be
// rolled back, so without it a script that failed would leave half a schema that
// the next start takes for the whole.
const unfinishedInit = "INIT-UNFINISHED"

// initScript is the file of --init, to be run on a new data directory.
type initScript struct {
	path, text string
	statements []ast.Statement
}

// loadInit returns nil if there is nothing to run. It parses the script before
// the directory is made, so a syntax error leaves no trace.
func loadInit(path, dataDir string) (*initScript, error) {
	marker := filepath.Join(dataDir, unfinishedInit)
	if _, err := os.Stat(marker); err == nil {
		return nil, fmt.Errorf("--init did not finish in %s: remove that directory to start again, or only %s to keep what was done", dataDir, marker)
	}
	if fresh, err := isNew(dataDir); !fresh && path != "" {
		return nil, err
	}
	return readInit(path)
}

// readInit returns nil for no path.
func readInit(path string) (*initScript, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--init: %w", err)
	}
	script := &initScript{path: path, text: string(text)}
	if script.statements, err = parse.Statements(script.text); err != nil {
		return nil, script.locate(err, sql.NoPos)
	}
	return script, nil
}

// isNew reports whether no server has used a data directory.
func isNew(dataDir string) (bool, error) {
	entries, err := os.ReadDir(dataDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" }), nil
}

func (s *initScript) runMarked(ctx context.Context, engine *exec.Engine, n *node) error {
	marker := filepath.Join(n.data, unfinishedInit)
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		return err
	}
	if err := s.run(ctx, engine, n.log); err != nil {
		return err
	}
	return os.Remove(marker)
}

// runInCluster secures a reign, and runs the script, if there is one, on a new database.
// Any node may lead next, so the mark of one that is unfinished is a named checkpoint.
func (s *initScript) runInCluster(ctx context.Context, engine *exec.Engine, n *node) error {
	switch {
	case s != nil && engine.HasCheckpoint(unfinishedInit):
		return fmt.Errorf("--init did not finish: start a new cluster, or start without --init and run DROP CHECKPOINT '%s' to keep what was done", unfinishedInit)
	case s == nil || !engine.New():
		return n.secure(ctx, engine)
	}
	err := engine.KeepCheckpoint(ctx, unfinishedInit)
	if err == nil {
		err = n.secure(ctx, engine)
	}
	if err == nil {
		err = s.run(ctx, engine, n.log)
	}
	if err != nil {
		return err
	}
	return engine.DropCheckpoint(ctx, unfinishedInit, false, nil)
}

// run runs the statements one at a time, as psql would.
func (s *initScript) run(ctx context.Context, engine *exec.Engine, log zerolog.Logger) error {
	user, err := session.New(engine, unattended{log}, session.Login{User: catalog.AdministratorName, Database: "freshet"})
	if err != nil {
		return err
	}
	defer user.Close()
	user.NoteHints(s.text)
	for _, statement := range s.statements {
		if err := user.RunParsed(ctx, statement); err != nil {
			return s.locate(err, statement.Position())
		}
	}
	if user.Status() != session.Idle {
		return fmt.Errorf("%s ends inside a transaction: add COMMIT", s.path)
	}
	log.Info().Str("file", s.path).Int("statements", len(s.statements)).Msg("initialized")
	return nil
}

// locate names the line of err, or else that of its statement.
func (s *initScript) locate(err error, statement sql.Pos) error {
	failure := sql.AsError(err)
	characters := []rune(s.text)
	before := characters[:min(int(cmp.Or(failure.Pos, statement, 1))-1, len(characters))]
	line := 1 + strings.Count(string(before), "\n")
	explanation := strings.TrimSpace(failure.Detail + " " + failure.Hint)
	return errors.New(strings.TrimSpace(fmt.Sprintf("%s:%d: %s (SQLSTATE %s)\n%s", s.path, line, failure.Message, failure.Code, explanation)))
}

// unattended is a client that nobody watches. It logs notices and drops rows.
type unattended struct{ log zerolog.Logger }

var errUnattended = sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "COPY and SUBSCRIBE need a client").
	WithHint("Load rows with INSERT or a file source.")

func (u unattended) Notice(n sql.Notice) {
	level := zerolog.InfoLevel
	if n.Warning {
		level = zerolog.WarnLevel
	}
	u.log.WithLevel(level).Msg(n.Message)
}

func (unattended) Describe(session.Shape)                         {}
func (unattended) Rows(session.Shape, *vec.Batch, int, int) error { return nil }
func (unattended) Complete(session.Tag)                           {}
func (unattended) Idle() error                                    { return errUnattended }
func (unattended) CopyIn(bool, int) (io.Reader, error)            { return nil, errUnattended }
func (unattended) CopyOut(bool, int) (io.WriteCloser, error)      { return nil, errUnattended }
