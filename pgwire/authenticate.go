package pgwire

import (
	"context"
	"crypto/tls"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/pgwire/login"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/scram"
)

// startTLS accepts a request for TLS. All later bytes go through it.
func (c *conn) startTLS() error {
	if c.in.in.Buffered() > 0 {
		return violation("received unencrypted data after SSL request")
	}
	c.out.buf = append(c.out.buf, 'S')
	if err := c.out.flush(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.in.life, loginTimeout)
	defer cancel()
	secure := tls.Server(c.in.socket, c.server.TLS)
	if err := secure.HandshakeContext(ctx); err != nil {
		c.server.Log.Debug().Err(err).Stringer("peer", secure.RemoteAddr()).Msg("TLS handshake failed")
		return errHungUp
	}
	c.in.socket, c.out.socket = secure, secure
	c.in.in.Reset(secure)
	return nil
}

func (c *conn) encrypted() bool {
	_, ok := c.in.socket.(*tls.Conn)
	return ok
}

// authenticate returns the user that a client acts as.
func (c *conn) authenticate(name string) (catalog.UserID, error) {
	peer := c.in.socket.RemoteAddr()
	user, err := login.Admit(c.server.Engine.Catalog().Access(), login.Attempt{
		Name: name, Peer: peer, Exposed: c.server.TLS != nil && !c.encrypted(), Prove: c.prove,
	})
	if err != nil && sql.AsError(err).Code == sql.InvalidPassword {
		c.server.Log.Warn().Str("user", name).Stringer("peer", peer).Msg("password authentication failed")
	}
	return user, err
}

// prove runs SCRAM.
func (c *conn) prove(verifier scram.Verifier) error {
	exchange := scram.Exchange{Verifier: verifier}
	if c.encrypted() {
		exchange.Binding = scram.EndPoint(c.server.TLS.Certificates[0].Leaf)
	}
	var first pgproto3.SASLInitialResponse
	if err := c.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: exchange.Mechanisms()}, &first); err != nil {
		return err
	}
	challenge, err := exchange.Challenge(first.AuthMechanism, string(first.Data))
	if err != nil {
		return err
	}
	var last pgproto3.SASLResponse
	if err := c.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &last); err != nil {
		return err
	}
	signature, err := exchange.Verify(string(last.Data))
	if err == nil {
		c.out.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	}
	return err
}

// ask sends one step of authentication, and reads the client's.
func (c *conn) ask(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	c.out.send(question)
	if err := c.out.flush(); err != nil {
		return err
	}
	switch kind, err := c.in.next(); {
	case err != nil:
		return err
	case kind == 'X':
		return errHungUp
	case kind != 'p' || c.in.unread > maxStartupBytes:
		return violation("expected a SASL response, got %d bytes of message type %q", c.in.unread, kind)
	}
	body, err := c.in.readBody()
	if err == nil && answer.Decode(body) != nil {
		return violation("invalid SASL response")
	}
	return err
}
