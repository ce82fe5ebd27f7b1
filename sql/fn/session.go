package fn

import (
	crand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"time"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	for _, name := range []string{"current_user", "session_user", "current_role", "user"} {
		register(def(name, sig{tText}, fromSetting("current_user", "%s")).stable().doc("Returns the user's name."))
	}
	for _, name := range []string{"current_database", "current_catalog"} {
		register(def(name, sig{tText}, fromSetting("current_database", "%s")).stable().doc("Returns the database's name."))
	}
	register(
		def("version", sig{tText}, fromSetting("server_version", "PostgreSQL %s on "+runtime.GOARCH+"-"+runtime.GOOS)).stable().doc("Describes the server."),
		def("current_schema", sig{tText}, currentSchema).stable().doc("Returns the first schema of the search path."),
		def("current_schemas", sig{tBool, tTextArray}, currentSchemas).stable().doc("Returns the search path, with pg_catalog if the argument is true."),
		def("current_setting", sig{tText, tText}, currentSetting).stable().doc("Returns a setting; with true, NULL for an unknown one."),
		def("current_setting", sig{tText, tBool, tText}, currentSetting).stable(),
		def("pg_backend_pid", sig{tInt4}, backendPID).stable().doc("Identifies the connection."),
		def("current_epoch", sig{tInt8}, func(c *Call) { tryRows(c, func(int) (int64, error) { return int64(c.Env.Epoch), nil }) }).
			stable().total().doc("Returns the epoch being read."),
		def(NextSerialName, sig{tInt4, tInt8}, nextSerial).volatile().doc("Is the default of a serial column, given its place."),
		def("pg_sleep", sig{tFloat8, types.Of(types.Void)}, sleep).volatile().doc("Waits for some seconds."),
		def("random", sig{tFloat8}, func(c *Call) { tryRows(c, func(int) (float64, error) { return rand.Float64(), nil }) }).
			volatile().total().doc("Returns a random number from 0 up to 1."),
		def("gen_random_uuid", sig{tUUID}, func(c *Call) { buildRows(c, appendRandomUUID) }).volatile().total().doc("Returns a version 4 UUID."),
	)
}

func (e *Env) setting(name string) (string, error) {
	if e.Setting != nil {
		if value, ok := e.Setting(strings.ToLower(name)); ok {
			return value, nil
		}
	}
	return "", errorf(sql.UndefinedObject, "unrecognized configuration parameter %.100q", name)
}

func fromSetting(name, template string) Kernel {
	return func(c *Call) {
		value, err := c.Env.setting(name)
		buildRows(c, func(dst []byte, _ int) ([]byte, error) { return fmt.Appendf(dst, template, value), err })
	}
}

func currentSetting(c *Call) {
	buildRows(c, func(dst []byte, i int) ([]byte, error) {
		value, err := c.Env.setting(string(c.Args[0].Bytes(i)))
		if err != nil && c.intOr(1, i, 0) != 0 {
			err = errNull
		}
		return append(dst, value...), err
	})
}

func backendPID(c *Call) {
	tryRows(c, func(int) (int64, error) {
		value, err := c.Env.setting("backend_pid")
		if err != nil {
			return 0, err
		}
		return types.ParseInt([]byte(value), types.Int4)
	})
}

// NextSerialName names the function that is the default of a serial column.
const NextSerialName = "next serial"

func nextSerial(c *Call) {
	tryRows(c, func(i int) (int64, error) {
		if c.Env.NextSerial == nil {
			return 0, errorf(sql.FeatureNotSupported, "only the default of a serial column can draw from its counter")
		}
		return c.Env.NextSerial(int(c.Args[0].Ints[i])), nil
	})
}

func currentSchema(c *Call) {
	schemas := c.Env.Schemas
	buildRows(c, func(dst []byte, _ int) ([]byte, error) {
		if len(schemas) == 0 {
			return nil, errNull
		}
		return append(dst, schemas[0]...), nil
	})
}

func currentSchemas(c *Call) {
	schemas := c.Env.Schemas
	build1(func(dst []byte, implicit int64) ([]byte, error) {
		if implicit != 0 && !slices.Contains(schemas, "pg_catalog") {
			dst = appendTextElement(dst, []byte("pg_catalog"))
		}
		for _, name := range schemas {
			dst = appendTextElement(dst, []byte(name))
		}
		return dst, nil
	})(c)
}

func sleep(c *Call) {
	const maxSeconds = 1e9 // within a Duration
	build1(func(dst []byte, seconds float64) ([]byte, error) {
		if !(seconds > 0) {
			return dst, nil
		}
		select {
		case <-time.After(time.Duration(min(seconds, maxSeconds) * float64(time.Second))):
			return dst, nil
		case <-c.Env.Canceled:
			return nil, ErrCanceled
		}
	})(c)
}

func appendRandomUUID(dst []byte, _ int) ([]byte, error) {
	dst = append(dst, make([]byte, 16)...)
	id := dst[len(dst)-16:]
	_, err := crand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return dst, err
}
