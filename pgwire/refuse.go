package pgwire

import (
	"context"
	"encoding/binary"
	"net"
	"time"

	"freshet/sql"
)

// Refuse answers a client's startup with an error, for a server that has no engine.
func Refuse(socket net.Conn, cause *sql.Error) {
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	_ = socket.SetDeadline(time.Now().Add(farewellTimeout)) // if it is closed, nothing waits on it
	in, out := newReader(ctx, socket, end), &writer{socket: socket, broken: end}
	for {
		packet, err := in.startupPacket()
		if err != nil {
			return
		}
		if code := binary.BigEndian.Uint32(packet); code != sslRequest && code != gssRequest {
			break
		}
		if out.buf = append(out.buf, 'N'); out.flush() != nil {
			return
		}
	}
	out.send(errorResponse("FATAL", cause))
	_ = out.flush() // there is nobody left to tell of a failure
}
