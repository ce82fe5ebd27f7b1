// Package roster is all that a cluster asks of etcd: who is alive, who leads, where the
// parcels are, and which parts of the journal are committed. Below the prefix:
//
//	live/members/NAME   a Member, under its lease
//	live/election/...   the candidates, of which the oldest leads
//	secret              of a cluster on loopback that was given none
//	identity            ties the cluster to its backup
//	placement           a Placement
//	generation          of the only reign that may commit
//	journal/EPOCH       a committed part that no manifest may name yet
//
// A value is the version of this layout, a space, and JSON.
package roster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

	"freshet/checkpoint/retry"
)

const (
	defaultPrefix = "/freshet"
	valuePrefix   = "1 "

	// requestPatience bounds one try of a request. The first tries get less, since the
	// next goes to another member of etcd.
	requestPatience = 3 * time.Second
	identityPoll    = 50 * time.Millisecond
)

var backoff = retry.Backoff{First: 20 * time.Millisecond, Longest: 500 * time.Millisecond}

// Config describes the way to etcd.
type Config struct {
	URL                       string // http[s]://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...][/PREFIX]
	CAFile, CertFile, KeyFile string
	LeaseTimeout              time.Duration // in whole seconds
	Log                       zerolog.Logger
}

// Roster is safe for concurrent use.
type Roster struct {
	config Config
	client etcd.Config
	prefix string
	gaps   gapLog

	joined  atomic.Bool            // ever
	failure atomic.Pointer[string] // of the last request, unless that worked
}

var errURL = errors.New("the address of etcd must be like https://HOST:PORT[,HOST:PORT...][/PREFIX], with any USER:PASSWORD@ percent-encoded")

// New checks a configuration, without connecting.
func New(c Config) (*Roster, error) {
	scheme, rest, _ := strings.Cut(c.URL, "://")
	rest = strings.ReplaceAll(rest, ","+scheme+"://", ",") // as etcd's own tools list endpoints
	authority, prefix, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	r := &Roster{config: c, prefix: cmp.Or(strings.TrimRight("/"+prefix, "/"), defaultPrefix) + "/"}
	r.client = etcd.Config{
		Logger: zap.NewNop(), DialTimeout: requestPatience, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: requestPatience,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: grpcbackoff.Config{BaseDelay: backoff.First, Multiplier: 2, MaxDelay: backoff.Longest}, MinConnectTimeout: requestPatience,
		}), grpc.WithChainUnaryInterceptor(r.noteFailure)},
	}
	if strings.ContainsAny(prefix, "@:") { // the slash was in a password, or in another scheme
		return nil, errURL
	}
	for host := range strings.SplitSeq(authority[at+1:], ",") {
		u, err := url.Parse(scheme + "://" + authority[:at+1] + host)
		switch {
		case err != nil || u.Port() == "" || u.Hostname() == "" || scheme != "http" && scheme != "https":
			return nil, errURL // which repeats no password
		case scheme == "http" && !IsLoopback(u.Hostname()):
			return nil, fmt.Errorf("etcd at %s is beyond loopback, so it needs https://", u.Host)
		}
		r.client.Endpoints, r.client.Username = append(r.client.Endpoints, scheme+"://"+u.Host), u.User.Username()
		r.client.Password, _ = u.User.Password()
	}
	var err error
	r.client.TLS, err = c.loadTLS(scheme == "https")
	return r, err
}

func (c Config) loadTLS(wanted bool) (*tls.Config, error) {
	if !wanted && c.CAFile+c.CertFile+c.KeyFile != "" {
		return nil, errors.New("certificates for etcd need an address with https://")
	} else if !wanted {
		return nil, nil
	}
	return transport.TLSInfo{TrustedCAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile, Logger: zap.NewNop()}.ClientConfig()
}

// IsLoopback reports whether a host is this machine, by its name alone.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// final is an error that no retry mends.
type final struct{ error }

// noteFailure keeps what etcd's client replaces with "context deadline exceeded", such
// as a certificate that does not verify.
func (r *Roster) noteFailure(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err == nil {
		r.failure.Store(nil)
	} else {
		r.failure.Store(new(status.Convert(err).Message()))
	}
	return err
}

// explain adds the cause to an error of etcd's client, or the way forward.
func (r *Roster) explain(err error) error {
	switch failure := r.failure.Load(); {
	case errors.Is(err, rpctypes.ErrAuthFailed), errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, rpctypes.ErrUserEmpty) && r.client.Password == "":
		return final{fmt.Errorf("%w: --cluster needs a user of etcd who may read and write the keys below %s", err, r.prefix)}
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: compact and defragment etcd, disarm its alarm, and start it with --auto-compaction-retention", err)
	case errors.Is(err, context.DeadlineExceeded) && failure != nil:
		return errors.New(*failure)
	}
	return err
}

// persist repeats a request until it succeeds or ctx ends.
func (r *Roster) persist(ctx context.Context, request func(context.Context) error) error {
	began, warned := time.Now(), false
	for try, pause := 1, backoff.First; ; try, pause = try+1, backoff.Next(pause) {
		one, cancel := context.WithTimeout(ctx, min(time.Duration(try)*time.Second, requestPatience))
		err := r.explain(request(one))
		if cancel(); err == nil || errors.As(err, new(final)) {
			return err
		}
		if !warned && time.Since(began) >= requestPatience && ctx.Err() == nil {
			warned = true
			r.config.Log.Warn().Err(err).Strs("etcd", r.client.Endpoints).Msg("etcd is failing, and is tried until it works")
		}
		if !retry.Wait(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// connect returns a new client. One that has a password waits for etcd.
func (r *Roster) connect(ctx context.Context) (client *etcd.Client, err error) {
	err = r.persist(ctx, func(context.Context) (err error) {
		client, err = etcd.New(r.client)
		return err
	})
	return client, err
}

// Secret returns a random one that is the same for all nodes.
func (r *Roster) Secret(ctx context.Context) (secret string, err error) {
	client, err := r.connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	key, proposed := r.prefix+"secret", rand.Text()
	err = r.persist(ctx, func(ctx context.Context) error {
		result, err := client.Txn(ctx).If(etcd.Compare(etcd.CreateRevision(key), "=", 0)).Then(etcd.OpPut(key, encode(proposed))).Else(etcd.OpGet(key)).Commit()
		if secret = proposed; err != nil || result.Succeeded {
			return err
		}
		return decode(result.Responses[0].GetResponseRange().Kvs[0].Value, &secret)
	})
	return secret, err
}

// Identity returns that of the cluster. Before its first leader has given it one, that
// is empty, unless the caller waits.
func (r *Roster) Identity(ctx context.Context, wait bool) (id string, err error) {
	client, err := r.connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	for {
		err = r.persist(ctx, func(ctx context.Context) error {
			found, err := client.Get(ctx, r.prefix+"identity")
			if err != nil || len(found.Kvs) == 0 {
				return err
			}
			return decode(found.Kvs[0].Value, &id)
		})
		if err != nil || id != "" || !wait {
			return id, err
		}
		retry.Wait(ctx, identityPoll)
	}
}

func encode[T any](value T) string {
	data, _ := json.Marshal(value) // no type here can fail
	return valuePrefix + string(data)
}

func decode[T any](data []byte, value *T) error {
	if body, ok := bytes.CutPrefix(data, []byte(valuePrefix)); !ok || json.Unmarshal(body, value) != nil {
		return final{errors.New("etcd holds a value that this release cannot read: use the release that wrote it, or another prefix")}
	}
	return nil
}
