package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"

	"freshet/exec"
	"freshet/pgwire/login"
)

// passwordVariable has no flag, since any user of a machine can see a command line.
const passwordVariable = "FRESHET_PASSWORD"

// loadTLS returns nil if there is no certificate.
func (o *serveOptions) loadTLS() (*tls.Config, error) {
	if o.tlsCert == "" && o.tlsKey == "" {
		return nil, nil
	}
	if o.tlsCert == "" || o.tlsKey == "" {
		return nil, errors.New("--tls-cert and --tls-key must be given together")
	}
	certificate, err := tls.LoadX509KeyPair(o.tlsCert, o.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// resolve returns an address to listen on. One beyond loopback needs a password,
// which only recovery can tell of if a single server has used the data directory.
func (o *serveOptions) resolve(address string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if fresh, _ := isNew(o.data); (fresh || o.cluster.Etcd.URL != "") && o.password == "" && !login.IsLoopback(resolved) {
		return nil, errExposed(address)
	}
	return resolved, nil
}

func errExposed(address string) error {
	return fmt.Errorf("%s is not a loopback address, and no password is set: set %s, or use 127.0.0.1", address, passwordVariable)
}

// secure sets the administrator's password, and checks the addresses against it.
func (n *node) secure(ctx context.Context, engine *exec.Engine) error {
	if changed, err := login.Seed(ctx, engine, n.password); err != nil {
		return fmt.Errorf("%s: %w", passwordVariable, err)
	} else if changed {
		n.log.Info().Msg("set the password of user postgres from " + passwordVariable)
	}
	for _, listener := range []net.Listener{n.sqlListener, n.webListener} {
		switch {
		case listener == nil || login.IsLoopback(listener.Addr()):
		case engine.Catalog().Access().Open():
			return errExposed(listener.Addr().String())
		case n.tls == nil:
			n.log.Warn().Stringer("address", listener.Addr()).Msg("listening beyond loopback without TLS: see --tls-cert")
		}
	}
	return nil
}

// guardDirectory keeps others out of one that holds secrets, and may have been made by
// someone else.
func (n *node) guardDirectory() {
	if info, err := os.Stat(n.data); err == nil && info.Mode().Perm()&0o077 != 0 {
		if err := os.Chmod(n.data, info.Mode()&^0o077); err != nil {
			n.log.Warn().Err(err).Msg("other users of this machine can read the data directory")
		}
	}
}
