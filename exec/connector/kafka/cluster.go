// Package kafka reads and writes Kafka topics with franz-go.
//
// A source joins no consumer group: its offsets are in the journal, with the
// rows. A sink writes each run of epochs in one transaction, together with the
// number of the last.
package kafka

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/option"
)

// requestTimeout bounds one look at the cluster, retries included.
const requestTimeout = 10 * time.Second

var errSilent = errors.New("the brokers did not answer in time")

// cluster is how to reach one topic.
type cluster struct {
	env     connector.Env
	brokers []string
	topic   string

	tls          bool
	certificates connector.TLS

	mechanism, user, password string
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func readCluster(env connector.Env, options *option.Reader) *cluster {
	c := &cluster{env: env, topic: options.Required("topic"), certificates: connector.ReadTLS(options)}
	if c.topic != "" && !topicName.MatchString(c.topic) {
		options.Invalid("topic", "the name of one topic")
	}
	brokers := options.Spelling("brokers", "properties.bootstrap.server", "properties.bootstrap.servers")
	for broker := range strings.SplitSeq(options.Required(brokers), ",") {
		if broker = strings.TrimSpace(broker); broker == "" || strings.HasPrefix(broker, ":") || strings.Contains(broker, "/") {
			options.Invalid(brokers, "host:port, or several of them between commas")
		}
		c.brokers = append(c.brokers, broker)
	}
	c.readSecurity(options)
	return c
}

// readSecurity takes the protocol from the other options, unless it is named.
func (c *cluster) readSecurity(options *option.Reader) {
	user := options.Spelling("username", "properties.sasl.username")
	password := options.Spelling("password", "properties.sasl.password")
	c.user, c.password = options.String(user, ""), options.String(password, "")
	c.mechanism = options.Choice(options.Spelling("sasl_mechanism", "properties.sasl.mechanism"), "", "plain", "scram-sha-256", "scram-sha-512")
	signsIn := c.user+c.password+c.mechanism != ""
	hasPEM := c.certificates.Given()

	name := options.Spelling("security_protocol", "properties.security.protocol")
	protocol := options.Choice(name, "", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	c.tls = strings.HasSuffix(protocol, "ssl") || protocol == "" && hasPEM
	switch {
	case hasPEM && !c.tls:
		options.Invalid(name, "ssl or sasl_ssl, since certificates are given")
	case signsIn && protocol != "" && !strings.HasPrefix(protocol, "sasl"):
		options.Invalid(name, "sasl_ssl or sasl_plaintext, since a user is given")
	case signsIn || strings.HasPrefix(protocol, "sasl"):
		options.Required(user)
		options.Required(password)
	}
}

// connect returns a client, which dials when it is first used. Only the end of
// ctx cuts a handshake short; that of a request's own context does not.
func (c *cluster) connect(ctx context.Context, extra ...kgo.Opt) (*kgo.Client, error) {
	options := append(extra, kgo.WithContext(ctx), kgo.SeedBrokers(c.brokers...), kgo.ClientID("freshet"), kgo.DisableClientMetrics(),
		kgo.RequestRetries(3), kgo.MetadataMinAge(100*time.Millisecond))
	if c.tls {
		config, err := c.certificates.Config(c.env)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	switch auth := (scram.Auth{User: c.user, Pass: c.password}); {
	case c.mechanism == "scram-sha-256":
		options = append(options, kgo.SASL(auth.AsSha256Mechanism()))
	case c.mechanism == "scram-sha-512":
		options = append(options, kgo.SASL(auth.AsSha512Mechanism()))
	case c.user != "":
		options = append(options, kgo.SASL(plain.Auth{User: c.user, Pass: c.password}.AsMechanism()))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid options for Kafka: %v", err)
	}
	return client, nil
}

// describe returns the topic's partitions and their leaders.
func (c *cluster) describe(ctx context.Context, client *kgo.Client) (kadm.TopicDetail, error) {
	_, topic, err := c.identify(ctx, client)
	return topic, err
}

// identify is describe, with the ID of the cluster.
func (c *cluster) identify(ctx context.Context, client *kgo.Client) (string, kadm.TopicDetail, error) {
	metadata, err := kadm.NewClient(client).Metadata(ctx, c.topic)
	topic := metadata.Topics[c.topic]
	if err = errors.Join(err, topic.Err); err == nil && len(topic.Partitions) == 0 {
		err = kerr.UnknownTopicOrPartition
	}
	return metadata.Cluster, topic, c.explain(err)
}

// reach reports whether the cluster can be reached and has the topic.
func (c *cluster) reach(ctx context.Context) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = c.describe(ctx, client)
	return err
}

// explain gives an error of the client a SQLSTATE and a way forward.
func (c *cluster) explain(err error) error {
	if _, done := errors.AsType[*sql.Error](err); done || err == nil {
		return err
	}
	if errors.Is(err, kgo.ErrClientClosed) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		err = errSilent
	}
	failure := func(code sql.Code) *sql.Error {
		return sql.Errorf(code, sql.NoPos, "Kafka topic %q at %s: %v", c.topic, strings.Join(c.brokers, ","), err)
	}
	_, denied := errors.AsType[*kadm.AuthError](err)
	_, answered := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return failure(sql.UndefinedObject).WithHint("Create the topic, or correct its name.")
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return failure(sql.InvalidAuthorization).WithHint("Check username, password and sasl_mechanism.")
	case denied, errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed), errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return failure(sql.InsufficientPrivilege).WithHint(`A source needs Read on the topic. A sink needs Write on it too, and its rights on the transactional ids and groups that start with "freshet-".`)
	case errors.Is(err, kerr.MessageTooLarge):
		return failure(sql.ProgramLimitExceeded).WithHint("Raise max_message_bytes, and the topic's max.message.bytes.")
	case errors.Is(err, io.EOF) && c.user != "":
		return failure(sql.ConnectionFailure).WithHint("The broker hung up. Check username, password and sasl_mechanism, and whether it needs TLS.")
	case answered:
		return failure(sql.IOError)
	}
	return failure(sql.ConnectionFailure).WithHint("Check brokers, and whether the listener needs TLS or SASL (security_protocol).")
}
