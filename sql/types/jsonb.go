package types

// AppendJSONB checks that text is JSON and appends it as a jsonb value.
func AppendJSONB(dst, text []byte) ([]byte, error) { panic("pending") }

// AppendJSONBKey appends bytes that sort as PostgreSQL sorts jsonb values.
// They are the same for equal values, and no key is a prefix of another.
func AppendJSONBKey(dst, value []byte) []byte { panic("pending") }
