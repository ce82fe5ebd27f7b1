package pgcatalog

import (
	"cmp"

	"freshet/exec/system"
	"freshet/sql/catalog"
)

func fillDescription(r *Reader, out *system.Rows) {
	add := func(class, object uint32, column int) {
		if text := r.comment(class, object, column); text != "" {
			out.Add().OID("objoid", object).OID("classoid", class).Int("objsubid", int64(column)).Text("description", text)
		}
	}
	for _, c := range r.classes {
		add(classOID, c.oid, 0)
		for i, column := range c.Columns {
			if column.Comment != "" {
				add(classOID, c.oid, i+1)
			}
		}
	}
	for _, c := range r.constraints {
		add(constraintOID, c.oid, 0)
	}
	for _, name := range r.schemas() {
		add(namespaceOID, r.schemaOID(name), 0)
	}
	for _, p := range routines().all {
		add(p.class(), p.oid, 0)
	}
}

func fillSharedDescription(r *Reader, out *system.Rows) {
	add := func(class, object uint32) {
		if text := r.sharedComment(class, object); text != "" {
			out.Add().OID("objoid", object).OID("classoid", class).Text("description", text)
		}
	}
	add(databasesOID, databaseOID)
	for _, u := range r.catalog.Access().Users {
		add(authidOID, uint32(u.ID))
	}
}

// comment returns that on an object in the relation with oid class, or on its column.
func (o *objects) comment(class, object uint32, column int) string {
	switch c := o.classByOID[object]; {
	case class == classOID && c != nil && column == 0:
		return c.Comment
	case class == classOID && c != nil && column > 0 && column <= len(c.Columns):
		return c.Columns[column-1].Comment
	case column != 0:
	case class == constraintOID && o.constraintByOID[object] != nil:
		return o.constraintByOID[object].comment
	case class == namespaceOID:
		return o.catalog.Notes().Schemas[o.schemaByOID[object]].Comment
	case class == procOID || class == operatorOID:
		if p := routineByOID(object); p != nil && p.class() == class {
			return p.doc
		}
	}
	return ""
}

// anyComment is for a caller who does not say what sort of object it is.
func (o *objects) anyComment(object uint32) string {
	if o.classByOID[object] != nil {
		return o.comment(classOID, object, 0)
	}
	return cmp.Or(o.comment(constraintOID, object, 0), o.comment(namespaceOID, object, 0), o.comment(procOID, object, 0))
}

func (o *objects) sharedComment(class, object uint32) string {
	switch {
	case class == databasesOID && object == databaseOID:
		return o.catalog.Notes().Database
	case class == authidOID && o.userName(catalog.UserID(object)) != "":
		return o.catalog.Notes().Users[catalog.UserID(object)]
	}
	return ""
}
