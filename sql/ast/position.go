package ast

import "freshet/sql"

// Position implements Expr.
func (e *Literal) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Param) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *ColumnRef) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Star) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Default) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Op) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Logical) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Not) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Is) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *IsDistinct) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Between) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *InList) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Quantified) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Subquery) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Case) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Cast) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Collate) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Call) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *NamedArg) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Array) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Row) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Subscript) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Slice) Position() sql.Pos { return e.Pos }

// Position implements Expr.
func (e *Field) Position() sql.Pos { return e.Pos }

// Position implements QueryBody.
func (b *Select) Position() sql.Pos { return b.Pos }

// Position implements QueryBody.
func (b *SetOp) Position() sql.Pos { return b.Pos }

// Position implements QueryBody.
func (b *Values) Position() sql.Pos { return b.Pos }

// Position implements TableExpr.
func (t *TableRef) Position() sql.Pos { return t.Name.Pos }

// Position implements TableExpr.
func (t *DerivedTable) Position() sql.Pos { return t.Pos }

// Position implements TableExpr.
func (t *TableFunc) Position() sql.Pos { return t.Call.Pos }

// Position implements TableExpr.
func (t *WindowTable) Position() sql.Pos { return t.Pos }

// Position implements TableExpr.
func (t *Changes) Position() sql.Pos { return t.Pos }

// Position implements TableExpr.
func (t *Join) Position() sql.Pos { return t.Pos }

func (*Literal) expr()    {}
func (*Param) expr()      {}
func (*ColumnRef) expr()  {}
func (*Star) expr()       {}
func (*Default) expr()    {}
func (*Op) expr()         {}
func (*Logical) expr()    {}
func (*Not) expr()        {}
func (*Is) expr()         {}
func (*IsDistinct) expr() {}
func (*Between) expr()    {}
func (*InList) expr()     {}
func (*Quantified) expr() {}
func (*Subquery) expr()   {}
func (*Case) expr()       {}
func (*Cast) expr()       {}
func (*Collate) expr()    {}
func (*Call) expr()       {}
func (*NamedArg) expr()   {}
func (*Array) expr()      {}
func (*Row) expr()        {}
func (*Subscript) expr()  {}
func (*Slice) expr()      {}
func (*Field) expr()      {}

func (*Select) queryBody() {}
func (*SetOp) queryBody()  {}
func (*Values) queryBody() {}

func (*TableRef) tableExpr()     {}
func (*DerivedTable) tableExpr() {}
func (*TableFunc) tableExpr()    {}
func (*WindowTable) tableExpr()  {}
func (*Changes) tableExpr()      {}
func (*Join) tableExpr()         {}
