package fn

import (
	"time"

	"freshet/sql/types"
)

func init() {
	for _, name := range []string{"now", "current_timestamp", "transaction_timestamp"} {
		register(defNow(name, tTimestampTZ, func(env *Env) int64 { return env.Now.UnixMicro() }).
			doc("Returns the instant at which the transaction began."))
	}
	register(
		defNow("statement_timestamp", tTimestampTZ, func(env *Env) int64 { return env.StatementStart.UnixMicro() }).
			doc("Returns the instant at which the statement began."),
		defNow("localtimestamp", tTimestamp, localNow).doc("Returns now() on the session's wall clock."),
		defNow("current_date", tDate, today).doc("Returns the date of now() in the session's time zone."),
		defNow("localtime", tTime, func(env *Env) int64 { return shiftTime(0, localNow(env)) }).
			doc("Returns the time of day of now() in the session's time zone."),
		defNow("clock_timestamp", tTimestampTZ, func(*Env) int64 { return time.Now().UnixMicro() }).volatile().
			doc("Returns the present instant, which moves on during a statement."),
	)
}

// defNow describes a function that reads a clock once for each batch.
func defNow(name string, result types.Type, read func(*Env) int64) Function {
	return def(name, sig{result}, func(c *Call) {
		now := read(c.Env)
		for i := range c.Out.Ints {
			c.Out.Ints[i] = now
		}
	}).stable().total()
}

func localNow(env *Env) int64 {
	clock := types.ClockIn(env.Zone)
	return clock.Wall(env.Now.UnixMicro())
}

func today(env *Env) int64 {
	days, _ := types.FloorDiv(localNow(env), types.MicrosPerDay)
	return days
}
