package registry

import (
	"strings"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
)

func TestCheckSource(t *testing.T) {
	env := connector.Env{FilesDir: t.TempDir(), Now: time.Now}
	for _, c := range []struct {
		connector catalog.Connector
		code      sql.Code
		hint      string
	}{
		{catalog.Connector{Name: "file", Options: option.Set{"path": "later"}}, "", ""},
		{catalog.Connector{Name: "DataGen"}, "", ""},
		{catalog.Connector{Name: "file"}, sql.InvalidParameterValue, "path"},
		{catalog.Connector{Name: "file", Options: option.Set{"pth": "a"}}, sql.InvalidParameterValue, `"path"`},
		{catalog.Connector{Name: "file", Options: option.Set{"path": "a", "follow": "false"}}, sql.UndefinedFile, "follow = true"},
		{catalog.Connector{Name: "files"}, sql.InvalidParameterValue, `"file"`},
		{catalog.Connector{Name: "pulsar"}, sql.FeatureNotSupported, "generator"},
	} {
		got := &sql.Error{}
		if err := Check(t.Context(), env, &catalog.Relation{Zone: "UTC", Connector: &c.connector}); err != nil {
			got = sql.AsError(err)
		}
		if got.Code != c.code || !strings.Contains(got.Hint, c.hint) {
			t.Errorf("%+v: got %+v", c.connector, got)
		}
	}
}
