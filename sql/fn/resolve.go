package fn

import (
	"slices"
	"strings"
	"unicode"

	"freshet/sql"
	"freshet/sql/types"
)

// Resolved is an overload chosen for a call, with its placeholders filled in.
type Resolved struct {
	*Function
	ArgTypes   []types.Type // what to cast each argument to
	ResultType types.Type
}

// Resolve chooses the overload of a function or operator as PostgreSQL does. It
// fails with 42883 or 42725, without a position.
func Resolve(name string, args []types.Type) (Resolved, error) {
	return ResolveAmong(name, byName[name], args)
}

// ResolveAmong is Resolve over the given overloads, which need no kernels.
func ResolveAmong(name string, overloads []*Function, args []types.Type) (Resolved, error) {
	args = slices.Clone(args)
	for i, t := range args {
		args[i] = t.Unsized()
	}
	var viable candidates
	for _, f := range overloads {
		if r, ok := f.instantiate(args); ok {
			viable = append(viable, r)
		}
	}
	if len(viable) == 0 {
		return Resolved{}, noOverload(name, overloads, args)
	}
	if viable = viable.best(name, args); len(viable) != 1 {
		return Resolved{}, sql.Errorf(sql.AmbiguousFunction, sql.NoPos, "%s", describeCall(name, args, "is not unique")).
			WithHint("Add explicit type casts.")
	}
	return viable[0], nil
}

// declared returns the type that f declares for argument i.
func (f *Function) declared(i int) types.Type { return f.Args[min(i, len(f.Args)-1)] }

// instantiate reports whether implicit casts make args fit f.
func (f *Function) instantiate(args []types.Type) (Resolved, bool) {
	if len(args) != len(f.Args) && (!f.Variadic || len(args) < len(f.Args)) {
		return Resolved{}, false
	}
	var bound []types.Type
	for i, t := range args {
		switch want := f.declared(i); {
		case want == Anything && t.Array && isSymbol(f.Name):
			return Resolved{}, false // as PostgreSQL's anynonarray, so that || extends an array
		case isUnknown(t) || want == Anything:
		case want == Any:
			bound = append(bound, t)
		case want == AnyArray && t.Array:
			bound = append(bound, t.Elem())
		case want == AnyArray || !CanCast(t, want, Implicit):
			return Resolved{}, false
		}
	}
	common, err := CommonType(f.Name, bound)
	if err != nil || common.Array && (f.Result == AnyArray || slices.Contains(f.Args, AnyArray)) {
		return Resolved{}, false
	}
	fill := func(t types.Type) types.Type {
		if t.ID == Any.ID {
			return types.Type{ID: common.ID, Array: common.Array || t.Array}
		}
		return t
	}
	r := Resolved{Function: f, ArgTypes: make([]types.Type, len(args)), ResultType: fill(f.Result)}
	for i, t := range args {
		switch want := f.declared(i); {
		case want != Anything:
			r.ArgTypes[i] = fill(want)
		case isUnknown(t):
			r.ArgTypes[i] = tText
		default:
			r.ArgTypes[i] = t
		}
	}
	return r, true
}

type candidates []Resolved

// best applies the steps of PostgreSQL's "Type Conversion" chapter.
func (cs candidates) best(name string, args []types.Type) candidates {
	assumed := assumeKnownType(args)
	if isSymbol(name) && len(args) == 2 {
		for _, r := range cs {
			if slices.Equal(r.Args, assumed) {
				return candidates{r}
			}
		}
	}
	cs = cs.most(args, func(r Resolved, i int) bool { return r.declared(i) == args[i] })
	cs = cs.most(args, func(r Resolved, i int) bool {
		want := r.declared(i)
		return want == args[i] || preferred(want) && CategoryOf(want) == CategoryOf(args[i])
	})
	cs = cs.byUnknownCategories(args)
	if len(cs) > 1 && !slices.Equal(assumed, args) {
		cs = cs.prefer(func(r Resolved) bool { _, ok := r.instantiate(assumed); return ok })
	}
	return cs.prefer(func(r Resolved) bool { return !r.Variadic })
}

// most keeps the candidates that match at the most arguments.
func (cs candidates) most(args []types.Type, match func(r Resolved, i int) bool) candidates {
	var kept candidates
	highest := 0
	for _, r := range cs {
		score := 0
		for i := range args {
			score += int(truth(match(r, i)))
		}
		if score > highest {
			kept, highest = nil, score
		}
		if score == highest {
			kept = append(kept, r)
		}
	}
	return kept
}

// prefer keeps the candidates that match, unless none does.
func (cs candidates) prefer(match func(Resolved) bool) candidates {
	if !slices.ContainsFunc(cs, match) {
		return cs
	}
	return slices.DeleteFunc(slices.Clone(cs), func(r Resolved) bool { return !match(r) })
}

// byUnknownCategories reads each unknown as a string if any candidate can, or
// else in the one category that all take there, and favours preferred types.
func (cs candidates) byUnknownCategories(args []types.Type) candidates {
	var rules []func(Resolved) bool
	for i, t := range args {
		if !isUnknown(t) {
			continue
		}
		takers := cs.prefer(func(r Resolved) bool { return CategoryOf(r.declared(i)) == Strings })
		category := CategoryOf(takers[0].declared(i))
		if slices.ContainsFunc(takers, func(r Resolved) bool { return CategoryOf(r.declared(i)) != category }) {
			return cs
		}
		takers = takers.prefer(func(r Resolved) bool { return preferred(r.declared(i)) })
		rules = append(rules, func(r Resolved) bool {
			return slices.ContainsFunc(takers, func(t Resolved) bool { return t.Function == r.Function })
		})
	}
	return cs.prefer(func(r Resolved) bool {
		return !slices.ContainsFunc(rules, func(rule func(Resolved) bool) bool { return !rule(r) })
	})
}

// assumeKnownType gives the unknowns the type of the other arguments, if those
// all have one type.
func assumeKnownType(args []types.Type) []types.Type {
	known := slices.Compact(slices.DeleteFunc(slices.Clone(args), isUnknown))
	if len(known) != 1 {
		return args
	}
	return slices.Repeat(known, len(args))
}

func isSymbol(name string) bool {
	return name != "" && !strings.ContainsFunc(name, unicode.IsLetter)
}

func noOverload(name string, overloads []*Function, args []types.Type) error {
	err := sql.Errorf(sql.UndefinedFunction, sql.NoPos, "%s", describeCall(name, args, "does not exist"))
	switch {
	case isSymbol(name):
		return err.WithHint("No operator matches the given name and argument types. You might need to add explicit type casts.")
	case len(overloads) > 0:
		forms := make([]string, len(overloads))
		for i, f := range overloads {
			forms[i] = f.Signature()
		}
		return err.WithHint("There is %s. You might need to add explicit type casts.", strings.Join(forms, ", "))
	}
	if nearest := sql.Nearest(name, slices.DeleteFunc(Names(), isSymbol)); nearest != "" {
		return err.WithHint("Did you mean %q?", nearest)
	}
	return err.WithHint("No function has that name; docs/functions.md lists them all.")
}

func describeCall(name string, args []types.Type, verdict string) string {
	names := make([]string, len(args))
	for i, t := range args {
		names[i] = t.String()
	}
	if isSymbol(name) && len(args) > 0 {
		return "operator " + verdict + ": " + strings.Join(slices.Insert(names, len(names)-1, name), " ")
	}
	return "function " + name + "(" + strings.Join(names, ", ") + ") " + verdict
}

// Signature returns f's name and arguments, as in "left(text, int4)".
func (f *Function) Signature() string {
	names := f.argNames()
	if f.Variadic {
		names = append(names, "...")
	}
	return f.Name + "(" + strings.Join(names, ", ") + ")"
}

func (f *Function) argNames() []string {
	names := make([]string, len(f.Args))
	for i, t := range f.Args {
		names[i] = signatureName(t)
	}
	return names
}

func signatureName(t types.Type) string {
	switch {
	case t.Array:
		return signatureName(t.Elem()) + "[]"
	case t == Any:
		return "T"
	case t == Anything:
		return "any"
	}
	return t.InternalName()
}
