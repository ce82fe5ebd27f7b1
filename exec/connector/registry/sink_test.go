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

func sinkTo(name string, options option.Set) *catalog.Relation {
	return &catalog.Relation{
		Schema: catalog.PublicSchema, Name: "k", Kind: catalog.Sink, Zone: "UTC",
		Connector: &catalog.Connector{Name: name, Options: options},
	}
}

func TestCheckTarget(t *testing.T) {
	env := connector.Env{FilesDir: t.TempDir(), Now: time.Now}
	others := []*catalog.Relation{sinkTo("file", option.Set{"path": "taken"}), sinkTo("blackhole", nil)}
	for _, c := range []struct {
		sink *catalog.Relation
		code sql.Code
		hint string
	}{
		{sinkTo("file", nil), sql.InvalidParameterValue, "path"},
		{sinkTo("file", option.Set{"path": "out", "rol_interval": "1s"}), sql.InvalidParameterValue, "roll_interval"},
		{sinkTo("file", option.Set{"path": "taken/"}), sql.ObjectInUse, "its own"},
		{sinkTo("blackhole", option.Set{"path": "out"}), sql.InvalidParameterValue, ""},
		{sinkTo("blakhole", nil), sql.InvalidParameterValue, "blackhole"},
		{sinkTo("pulsar", nil), sql.FeatureNotSupported, "file"},
	} {
		err := CheckTarget(env, c.sink, "token", others)
		if err == nil || sql.AsError(err).Code != c.code || !strings.Contains(sql.AsError(err).Hint, c.hint) {
			t.Errorf("%+v: got %#v", c.sink.Connector, err)
		}
	}
	if err := CheckTarget(env, sinkTo("FILE", option.Set{"path": "out/"}), "token", others); err != nil {
		t.Error(err)
	}
}

func TestTwoSpellingsOfOneOption(t *testing.T) {
	env := connector.Env{FilesDir: t.TempDir(), Now: time.Now}
	for _, sink := range []*catalog.Relation{
		sinkTo("file", option.Set{"path": "out", "roll_interval": "1s", "rollover_seconds": "2"}),
		sinkTo("s3", option.Set{"path": "s3://lake/out", "region": "a", "s3.region_name": "b"}),
		sinkTo("postgres", option.Set{"host": "a", "hostname": "b", "user": "u", "table": "t"}),
	} {
		if _, err := NewSink(env, sink, ""); err == nil || !strings.Contains(err.Error(), "mean the same") {
			t.Errorf("%+v: got %v", sink.Connector, err)
		}
	}
}

func TestBlackholeDiscards(t *testing.T) {
	sink, err := NewSink(connector.Env{}, sinkTo("blackhole", nil), "token")
	if _, ok := sink.(connector.Discarder); !ok {
		t.Errorf("got %T, %v", sink, err)
	}
}
