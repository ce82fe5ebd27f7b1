// Package pgcatalog shows Freshet's catalog as PostgreSQL 15 shows its own: the
// relations of pg_catalog and information_schema, the objects behind the reg
// types, and the functions that describe them. Queries read all of it through the
// ordinary executor.
//
// Nothing here is stored. A source or sink appears as a foreign table, whose
// server is its connector; the options of connectors never appear, since they can
// hold credentials. A relation for a feature that Freshet lacks has no rows.
package pgcatalog

import (
	_ "embed"
	"strconv"
	"strings"
	"sync/atomic"

	"freshet/exec/machine"
	"freshet/exec/system"
	"freshet/sql/catalog"
	"freshet/sql/fn"
)

// Server is what the statements of one engine share. Its zero value is ready.
type Server struct {
	objects atomic.Pointer[objects] // of the catalog that was read last
	backends
}

// Engine is a statement's way to the engine.
type Engine interface {
	// Newest returns the newest version, of which no table is read. DDL takes effect
	// at once, so this is also right for a transaction that reads an older one.
	Newest() *machine.Version
	// Size estimates the bytes of a relation's rows, and of all that is kept for it.
	Size(catalog.ID) (rows, total int64, err error)
}

// Reader is what one statement sees of the catalog, which is fixed when it first
// looks. It is the statement's fn.Catalog, and belongs to one goroutine.
type Reader struct {
	Server  *Server
	Engine  Engine
	Session Session // nil if no client runs the statement
	Env     *fn.Env

	version *machine.Version
	*objects
}

// open must precede any use of the objects.
func (r *Reader) open() *Reader {
	if r.version != nil {
		return r
	}
	if r.Session == nil {
		r.Session = noSession{}
	}
	r.version = r.Engine.Newest()
	if r.objects = r.Server.objects.Load(); r.objects == nil || r.catalog != r.version.Catalog {
		r.objects = newObjects(r.version.Catalog)
		r.Server.objects.Store(r.objects)
	}
	return r
}

func (r *Reader) database() string     { return r.Session.Backend().Database }
func (r *Reader) user() catalog.UserID { return r.Session.Backend().UserID }

// Relations are those of pg_catalog and information_schema.
var Relations system.Set[*Reader]

//go:embed relations.txt
var relationsText string

// ownRelation describes one of Relations.
type ownRelation struct {
	oid  uint32
	kind byte
}

var ownRelations = map[string]ownRelation{} // by name, which no two share

type filler func(*Reader, *system.Rows)

func init() {
	fillers := fillers()
	for line := range strings.Lines(relationsText) {
		words := strings.SplitN(line, " ", 4)
		oid, err := strconv.Atoi(words[0])
		if err != nil {
			continue // a comment
		}
		schema, name, _ := strings.Cut(words[2], ".")
		var fill func(*Reader, *system.Rows) error
		if f := fillers[name]; f != nil {
			fill = func(r *Reader, out *system.Rows) error { f(r.open(), out); return nil }
		}
		Relations.Define(catalog.ID(oid), schema, name, words[3], fill)
		ownRelations[name] = ownRelation{uint32(oid), words[1][0]}
	}
}

// fillers has the relations that can have rows.
func fillers() map[string]filler {
	return map[string]filler{
		"pg_class": fillClass, "pg_attribute": fillAttribute, "pg_attrdef": fillAttrdef, "pg_index": fillIndex,
		"pg_constraint": fillConstraint, "pg_rewrite": fillRewrite, "pg_depend": fillDepend, "pg_namespace": fillNamespace,
		"pg_description": fillDescription, "pg_shdescription": fillSharedDescription,
		"pg_foreign_table": fillForeignTable, "pg_foreign_server": fillForeignServer, "pg_foreign_data_wrapper": fillWrapper,

		"pg_tables": fillPGTables, "pg_views": fillPGViews, "pg_matviews": fillMatviews, "pg_indexes": fillIndexes,
		"pg_stat_all_tables": fillTableStats, "pg_stat_user_tables": fillTableStats, "pg_statio_user_tables": fillTableStats,
		"pg_stat_all_indexes": fillIndexStats, "pg_stat_user_indexes": fillIndexStats, "pg_statio_user_indexes": fillIndexStats,

		"pg_type": fillType, "pg_cast": fillCast, "pg_opclass": fillOpclass, "pg_proc": fillProc, "pg_operator": fillOperator,
		"pg_am": fillAccessMethod, "pg_collation": fillCollation, "pg_language": fillLanguage, "pg_tablespace": fillTablespace,

		"pg_database": fillDatabase, "pg_stat_database": fillDatabaseStats,
		"pg_roles": fillRoles, "pg_authid": fillRoles, "pg_user": fillUsers, "pg_shadow": fillUsers,
		"pg_settings": fillSettings, "pg_prepared_statements": fillPrepared, "pg_cursors": fillCursors, "pg_stat_activity": fillActivity,

		"information_schema_catalog_name": fillCatalogName, "schemata": fillSchemata, "tables": fillTables, "columns": fillColumns,
		"views": fillViews, "view_table_usage": fillViewUsage, "table_constraints": fillTableConstraints,
		"check_constraints": fillChecks, "key_column_usage": fillKeyColumns, "constraint_column_usage": fillConstraintColumns,
		"constraint_table_usage": fillConstraintTables, "table_privileges": fillPrivileges, "role_table_grants": fillPrivileges,
		"column_privileges": fillPrivileges, "role_column_grants": fillPrivileges, "enabled_roles": fillEnabledRoles,
		"character_sets": fillCharacterSets, "collations": fillCollations, "routines": fillRoutines, "parameters": fillParameters,
		"foreign_tables": fillForeignTables, "foreign_servers": fillForeignServers, "foreign_data_wrappers": fillForeignWrappers,
	}
}

// The oids that are the same in every PostgreSQL.
const (
	builtinSchemaOID = 11
	databaseOID      = 5
	administratorOID = uint32(catalog.Administrator)
	heapOID          = 2
	btreeOID         = 403
	internalOID      = 12 // the language
	tablespaceOID    = 1663
	utf8Encoding     = 6

	classOID      = 1259 // of pg_class itself, and so on
	constraintOID = 2606
	namespaceOID  = 2615
	rewriteOID    = 2618
	attrdefOID    = 2604
	procOID       = 1255
	operatorOID   = 2617
	databasesOID  = 1262
	authidOID     = 1260
)
