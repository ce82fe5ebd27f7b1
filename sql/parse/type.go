package parse

import (
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// standardTypes maps the first keyword of each SQL standard type to the name
// it has in PostgreSQL when no other keyword follows.
var standardTypes = map[string]string{
	"boolean": "bool", "smallint": "int2", "int": "int4", "integer": "int4", "bigint": "int8",
	"real": "float4", "float": "float8", "double": "float8", "dec": "numeric", "decimal": "numeric", "numeric": "numeric",
	"char": "bpchar", "character": "bpchar", "nchar": "bpchar", "national": "bpchar", "varchar": "varchar", "bit": "bit",
	"time": "time", "timestamp": "timestamp", "interval": "interval",
}

func (p *parser) typeName() ast.TypeName {
	p.refuseAt("Use an array type.", "setof")
	var t ast.TypeName
	if p.atStandardType() {
		t = p.standardType()
		if t.Modifiers == nil && (t.Name == "bpchar" || t.Name == "bit") {
			t.Modifiers = []int32{1}
		} else if t.Modifiers == nil && t.Name == "interval" {
			p.intervalFields(&t)
		}
	} else {
		if !isFunctionName(p.tok) {
			p.unexpected()
		}
		first := p.label()
		t = p.namedType(first.Pos, p.dotted(first))
	}
	t.Array = p.arrayBounds()
	return t
}

func (p *parser) arrayBounds() bool {
	if p.accept("array") {
		if p.accept("[") {
			p.smallInteger()
			p.expect("]")
		}
		return true
	}
	array := p.is("[")
	for p.accept("[") {
		if !p.is("]") {
			p.smallInteger()
		}
		p.expect("]")
	}
	return array
}

// namedType reads the modifiers of a type that is no keyword.
func (p *parser) namedType(pos sql.Pos, names []string) ast.TypeName {
	t := ast.TypeName{Pos: pos}
	t.Schema, t.Name = inSchema(pos, names)
	t.Modifiers = p.modifiers()
	return t
}

func (p *parser) modifiers() []int32 {
	if !p.is("(") {
		return nil
	}
	return parenList(p, func() int32 {
		if p.accept("-") {
			return -p.smallInteger()
		}
		return p.smallInteger()
	})
}

// precision reads a single unsigned modifier, if one comes next.
func (p *parser) precision() []int32 {
	if !p.accept("(") {
		return nil
	}
	n := p.smallInteger()
	p.expect(")")
	return []int32{n}
}

func (p *parser) atStandardType() bool {
	return p.tok.Class == ast.ColumnWord && standardTypes[p.tok.Text] != "" || p.is("double", "precision")
}

// standardType reads a type made of keywords, up to an interval's fields.
func (p *parser) standardType() ast.TypeName {
	first := p.next()
	t := ast.TypeName{Pos: first.Pos, Name: standardTypes[first.Text]}
	switch first.Text {
	case "double":
		p.expect("precision")
	case "float":
		t.Name = p.floatType()
	case "national":
		p.expectAny("char", "character")
	}
	switch t.Name {
	case "numeric":
		t.Modifiers = p.modifiers()
	case "bpchar", "bit":
		if p.accept("varying") {
			t.Name = "var" + strings.TrimPrefix(t.Name, "bp")
		}
		t.Modifiers = p.precision()
	case "varchar", "interval":
		t.Modifiers = p.precision()
	case "time", "timestamp":
		t.Modifiers = p.precision()
		if p.accept("with", "time") {
			p.expect("zone")
			t.Name += "tz"
		} else if p.accept("without") {
			p.expect("time", "zone")
		}
	}
	return t
}

func (p *parser) floatType() string {
	pos := p.peek(1).Pos
	switch bits := p.precision(); {
	case bits == nil:
	case bits[0] < 1:
		raise(sql.Errorf(sql.InvalidParameterValue, pos, "precision for type float must be at least 1 bit"))
	case bits[0] <= 24:
		return "float4"
	case bits[0] > 53:
		raise(sql.Errorf(sql.InvalidParameterValue, pos, "precision for type float must be less than 54 bits"))
	}
	return "float8"
}

// atStandardTypeLiteral tells TIME '12:00' from a column named time.
func (p *parser) atStandardTypeLiteral() bool {
	if !p.atStandardType() {
		return false
	}
	next := p.peek(1)
	return next.Kind == lex.String || isAny(next, "(", "precision", "varying", "char", "character", "without") ||
		next.Is("with") && p.peek(2).Is("time")
}

func (p *parser) standardTypeLiteral() ast.Expr {
	e := &ast.Cast{Pos: p.tok.Pos, Type: p.standardType()}
	p.deepen()
	e.Arg = p.stringLiteral()
	if e.Type.Name == "interval" && e.Type.Modifiers == nil {
		p.intervalFields(&e.Type)
	}
	return e
}

// intervalEnds gives the fields that may follow each field and TO.
var intervalEnds = map[string][]string{
	"year": {"month"}, "month": nil, "day": {"hour", "minute", "second"}, "hour": {"minute", "second"},
	"minute": {"second"}, "second": nil,
}

// intervalFields reads a qualifier such as DAY TO SECOND(3), if one comes next.
// Flink's plurals count too, except in a select list, where PostgreSQL takes
// them for the name of the column.
func (p *parser) intervalFields(t *ast.TypeName) {
	field := p.tok.Text
	if p.targetDepth == 0 {
		field = strings.TrimSuffix(field, "s")
	}
	ends, ok := intervalEnds[field]
	if !ok || p.tok.Kind != lex.Word {
		return
	}
	p.next()
	t.Fields = field
	if ends != nil && p.accept("to") {
		field = p.expectAny(ends...)
		t.Fields += " to " + field
	}
	if field == "second" {
		t.Modifiers = p.precision()
	}
}
