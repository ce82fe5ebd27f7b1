package pgwire

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/pgwire/session"
	"freshet/sql"
)

// The codes that stand in a startup packet in place of a protocol version.
const (
	cancelRequest = 1234<<16 | 5678
	sslRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680
)

// startup reads packets until the client says who it is.
func (c *conn) startup() (session.Login, error) {
	c.in.setDeadline(time.Now().Add(loginTimeout))
	defer c.in.setDeadline(time.Time{})
	var declined []uint32
	for {
		packet, err := c.in.startupPacket()
		if err != nil {
			return session.Login{}, err
		}
		code, body := binary.BigEndian.Uint32(packet), packet[4:]
		switch {
		case code == cancelRequest:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				c.server.cancel(request.ProcessID, request.SecretKey)
			}
			return session.Login{}, errHungUp
		case code == sslRequest && c.server.TLS != nil && !slices.Contains(declined, code):
			declined = append(declined, sslRequest, gssRequest)
			if err := c.startTLS(); err != nil {
				return session.Login{}, err
			}
		case (code == sslRequest || code == gssRequest) && !slices.Contains(declined, code):
			declined = append(declined, code)
			c.out.buf = append(c.out.buf, 'N')
			if err := c.out.flush(); err != nil {
				return session.Login{}, err
			}
		case code>>16 == 3:
			login, extensions, err := parseLogin(string(body))
			if err == nil && (code != pgproto3.ProtocolVersion30 || extensions != nil) {
				// PostgreSQL sends the whole version here, and libpq insists on it.
				c.out.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
			}
			if err == nil {
				login.UserID, err = c.authenticate(login.User)
			}
			return login, err
		default:
			return session.Login{}, sql.Errorf(sql.FeatureNotSupported, sql.NoPos,
				"unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", code>>16, code&0xffff)
		}
	}
}

// parseLogin reads the parameters of a startup packet. It also returns the
// protocol extensions that the client asked for, none of which is known.
func parseLogin(body string) (login session.Login, extensions []string, err error) {
	if !utf8.ValidString(body) {
		return login, nil, sql.Errorf(sql.CharacterNotInRepertoire, sql.NoPos, `invalid byte sequence for encoding "UTF8" in startup packet`)
	}
	fields := strings.Split(body, "\x00")
	if len(fields)%2 != 0 || fields[len(fields)-2] != "" || fields[len(fields)-1] != "" {
		return login, nil, violation("invalid startup packet layout: expected terminator as last byte")
	}
	login.Settings = map[string]string{}
	var options string
	for pair := range slices.Chunk(fields[:len(fields)-2], 2) {
		switch name, value := pair[0], pair[1]; {
		case name == "user":
			login.User = value
		case name == "database":
			login.Database = value
		case name == "options":
			options = value
		case name == "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, value) {
				return login, nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "replication connections are not supported").
					WithHint("Follow a relation's changes with SUBSCRIBE.")
			}
		case strings.HasPrefix(name, "_pq_."):
			extensions = append(extensions, name)
		default:
			login.Settings[strings.ToLower(name)] = value
		}
	}
	if login.User == "" {
		return login, nil, sql.Errorf(sql.InvalidAuthorization, sql.NoPos, "no user name specified in startup packet")
	}
	login.Database = cmp.Or(login.Database, login.User)
	return login, extensions, addOptions(login.Settings, options)
}

// addOptions reads "-c name=value" and "--name=value". The last of them wins,
// and a setting that has a startup parameter of its own wins over all.
func addOptions(settings map[string]string, options string) error {
	words := splitOptions(options)
	given := map[string]string{}
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, assigns := strings.Cut(word, "=")
		if !assigns || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return sql.Errorf(sql.SyntaxError, sql.NoPos, "invalid startup option %q", words[i]).
				WithHint("Write each as -c name=value.")
		}
		given[strings.ToLower(strings.ReplaceAll(name[2:], "-", "_"))] = value
	}
	for name, value := range given {
		if _, ok := settings[name]; !ok {
			settings[name] = value
		}
	}
	return nil
}

// splitOptions splits at spaces that no backslash protects.
func splitOptions(options string) []string {
	var words []string
	var word []rune
	escaped := false
	for _, r := range options + " " {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\':
			escaped = true
		case !unicode.IsSpace(r):
			word = append(word, r)
		case len(word) > 0:
			words, word = append(words, string(word)), word[:0]
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}
