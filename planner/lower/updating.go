package lower

// asUpdating makes an append-only result fit for a relation that is not.
func (l *lowering) asUpdating(root *operator) *operator {
	key := root.Key
	if !root.Keyed {
		key = firstColumns(len(root.Columns))
	}
	o := l.exchange(root, key)
	o.AppendOnly = false
	return o
}
