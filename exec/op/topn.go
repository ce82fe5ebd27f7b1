package op

func newTopN(Config) (Operator, error) { panic("pending") }
