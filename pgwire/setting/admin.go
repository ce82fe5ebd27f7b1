package setting

// AsAdmin sets is_superuser in the Defaults of a session, and returns them.
func (v *Values) AsAdmin(admin bool) *Values {
	v.assigned["is_superuser"] = OnOff(admin)
	return v
}
