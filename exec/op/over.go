package op

func newOver(Config) (Operator, error) { panic("pending") }
