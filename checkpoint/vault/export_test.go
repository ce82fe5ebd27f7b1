package vault

// Whole reports whether all holes have been filled, and are in the cache.
func (v *Vault) Whole() bool { return v.fetcher == nil || len(v.fetcher.Needed()) == 0 }
