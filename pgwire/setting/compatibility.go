package setting

import (
	"math"
	"regexp"
	"strconv"
)

// compatibility lists settings that tools assign or ask for, and that change no
// result here. Any value that PostgreSQL takes is honoured by doing nothing.
func compatibility() []Definition {
	list := []Definition{
		{Name: "array_nulls", initial: "on", assign: onlyBool(true), Doc: "Whether NULL in the text of an array is a null."},
		{Name: "backslash_quote", initial: "safe_encoding", assign: only("safe_encoding", "on"), Doc: `Whether \' may stand for a quote in E'...'.`},
		{Name: "block_size", initial: "8192", Doc: "PostgreSQL's page size, for tools that ask."},
		{Name: "check_function_bodies", initial: "on", assign: boolean, Doc: "There are no functions to check."},
		{Name: "default_table_access_method", initial: "heap", assign: only("heap"), Doc: "There is one way to store a table."},
		{Name: "default_tablespace", assign: only(""), Doc: "There are no tablespaces."},
		{Name: "default_transaction_deferrable", initial: "off", assign: boolean, Doc: "It bears only on SERIALIZABLE."},
		{Name: "default_with_oids", initial: "off", assign: onlyBool(false), Doc: "Rows have no identifiers."},
		{Name: "escape_string_warning", initial: "on", assign: boolean, Doc: "Strings always conform to the standard, so nothing warns."},
		{Name: "lc_ctype", initial: "C.UTF-8", Doc: "The classes and cases of characters."},
		{Name: "lc_messages", initial: "C", assign: anyText, Doc: "Messages are always in English."},
		{Name: "max_index_keys", initial: "32", Doc: "The most columns of an index."},
		{Name: "plan_cache_mode", initial: "auto", assign: oneOf("auto", "force_generic_plan", "force_custom_plan"), Doc: "One plan serves all values of the parameters."},
		{Name: "row_security", initial: "on", assign: boolean, Doc: "There are no policies to apply."},
		{Name: "synchronize_seqscans", initial: "off", assign: boolean, Doc: "A scan always starts at the beginning."},
		{Name: "transaction_deferrable", initial: "off", assign: boolean, Doc: "It bears only on SERIALIZABLE."},
		{Name: "transaction_timeout", initial: "0", assign: only("0"), Doc: "A transaction may take any time."},
		{Name: "xmloption", initial: "content", assign: oneOf("content", "document"), Doc: "There is no xml type."},
	}
	for _, name := range []string{"work_mem", "maintenance_work_mem", "temp_buffers"} {
		list = append(list, Definition{Name: name, initial: "4MB", assign: memorySize, Doc: "Advice that is not needed: statements share the budget of --memory."})
	}
	for _, name := range []string{"bitmapscan", "hashagg", "hashjoin", "indexonlyscan", "indexscan", "material", "mergejoin", "nestloop", "seqscan", "sort"} {
		list = append(list, Definition{Name: "enable_" + name, initial: "on", assign: boolean, Doc: "Advice to PostgreSQL's planner, which this one does not take."})
	}
	return append(list, Definition{Name: "max_parallel_workers_per_gather", initial: "0", assign: count, Doc: "A one-off query runs on one core."})
}

func oneOf(choices ...string) assigner {
	return func(_ *Values, a assignment) (string, error) { return a.choice(choices...) }
}

var sizePattern = regexp.MustCompile(`^\d+(\.\d+)? *([kMGT]?B)?$`)

func memorySize(_ *Values, a assignment) (string, error) {
	if !sizePattern.MatchString(a.text) {
		return "", a.invalid(`Valid units for this parameter are "B", "kB", "MB", "GB", and "TB".`)
	}
	return a.text, nil
}

func count(_ *Values, a assignment) (string, error) {
	if n, err := strconv.ParseUint(a.text, 10, 32); err == nil && n <= math.MaxInt32 {
		return strconv.FormatUint(n, 10), nil
	}
	return "", a.invalid("Use a whole number that is not negative.")
}
