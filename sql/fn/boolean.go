package fn

func init() {
	register(
		def("not", sig{tBool, tBool}, negate).total().doc("Negates a boolean."),
		def("is null", sig{Anything, tBool}, testNull(1)).total().seesNulls().doc("Tests for NULL."),
		def("is not null", sig{Anything, tBool}, testNull(0)).total().seesNulls().doc("Tests for a value."),
		def("is true", sig{tBool, tBool}, testTruth(1)).total().seesNulls().doc("Tests for true; NULL is not."),
		def("is false", sig{tBool, tBool}, testTruth(0)).total().seesNulls().doc("Tests for false; NULL is not."),
		def("num_nulls", sig{Anything, tInt4}, countNulls(true)).total().seesNulls().variadic().doc("Counts the NULL arguments."),
		def("num_nonnulls", sig{Anything, tInt4}, countNulls(false)).total().seesNulls().variadic().doc("Counts the arguments that are not NULL."),
	)
}

func negate(c *Call) {
	for i, b := range c.Args[0].Ints[:c.Rows] {
		c.Out.Ints[i] = b ^ 1
	}
}

func testNull(ifNull int64) Kernel {
	return func(c *Call) {
		for i := range c.Out.Ints {
			c.Out.Ints[i] = ifNull ^ 1
		}
		for i := range c.Args[0].Nulls.All() {
			c.Out.Ints[i] = ifNull
		}
	}
}

func testTruth(want int64) Kernel {
	return func(c *Call) {
		for i, b := range c.Args[0].Ints[:c.Rows] {
			c.Out.Ints[i] = truth(b == want)
		}
		for i := range c.Args[0].Nulls.All() {
			c.Out.Ints[i] = 0
		}
	}
}

func countNulls(null bool) Kernel {
	return func(c *Call) {
		clear(c.Out.Ints)
		for _, a := range c.Args {
			for i := range c.Out.Ints {
				c.Out.Ints[i] += truth(a.IsNull(i) == null)
			}
		}
	}
}
