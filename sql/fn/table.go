package fn

import (
	"fmt"
	"strings"
)

// The table is filled by the init functions of this package's files, one file
// to a family, and only read afterwards.
var (
	byName = map[string][]*Function{}
	byID   = map[string]*Function{}
)

func register(functions ...Function) {
	for _, f := range functions {
		id := f.ID()
		if byID[id] != nil {
			panic("function registered twice: " + id)
		}
		byID[id] = &f
		byName[f.Name] = append(byName[f.Name], &f)
	}
}

// ID identifies f in stored plans, as in "+(int4,int4)int4".
func (f *Function) ID() string {
	names := make([]string, len(f.Args))
	for i, t := range f.Args {
		names[i] = signatureName(t)
	}
	return fmt.Sprintf("%s(%s)%s", f.Name, strings.Join(names, ","), signatureName(f.Result))
}

// ByID returns the function with that ID, or nil.
func ByID(id string) *Function { return byID[id] }
