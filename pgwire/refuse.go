package pgwire

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"time"

	"freshet/sql"
)

// Refuse answers a client's startup with an error, for a server that has no engine.
// Secure may be nil.
func Refuse(socket net.Conn, secure *tls.Config, cause *sql.Error) {
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	_ = socket.SetDeadline(time.Now().Add(farewellTimeout)) // if it is closed, nothing waits on it
	in, out := newReader(ctx, socket, end), &writer{socket: socket, broken: end}
	for {
		packet, err := in.startupPacket()
		if err != nil {
			return
		}
		code, answer := binary.BigEndian.Uint32(packet), byte('N')
		if code != sslRequest && code != gssRequest {
			break
		} else if code == sslRequest && secure != nil {
			answer = 'S'
		}
		if out.buf = append(out.buf, answer); out.flush() != nil {
			return
		}
		if answer == 'S' {
			out.socket, secure = tls.Server(socket, secure), nil
			in.in.Reset(out.socket)
		}
	}
	out.send(errorResponse("FATAL", cause))
	_ = out.flush() // there is nobody left to tell of a failure
}
