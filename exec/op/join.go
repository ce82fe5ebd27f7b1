package op

func newJoin(Config) (Operator, error) { panic("pending") }
