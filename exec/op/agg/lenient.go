package agg

import "iter"

// keep is keeper.apply on the values at hand.
func (a *Applier) keep(k keeper, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error {
	if a.Lenient {
		return a.keepLeniently(k, changes, total, slot)
	}
	return k.apply(&a.values, changes, total, slot)
}

func (a *Applier) keepLeniently(k keeper, changes iter.Seq2[[]byte, int64], total folder, slot uint32) error {
	var unread error
	err := k.apply(&a.values, func(yield func([]byte, int64) bool) {
		for rank, n := range changes {
			if n < 0 {
				var value []byte
				if value, _, unread = a.values.table.Get(a.values.key, a.values.nameOf(rank)); unread != nil {
					return
				}
				held := int64(0)
				if len(value) > 0 {
					held, _ = takeVarint(value)
				}
				n = max(n, -held)
			}
			if n != 0 && !yield(rank, n) {
				return
			}
		}
	}, total, slot)
	if unread != nil {
		return unread
	}
	return err
}

// Abandon frees the values that a lenient Applier may have left of a group that is gone.
func (a *Applier) Abandon(key, scope []byte) error {
	if !a.Lenient || a.values.table == nil {
		return nil
	}
	return a.Forget(key, scope)
}
