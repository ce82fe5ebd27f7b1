package ast

// SetTTL is SET TTL ..., or DROP TTL if TTL is nil.
type SetTTL struct{ TTL *TTL }

func (*SetTTL) alterAction() {}
