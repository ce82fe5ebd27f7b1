package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"freshet/checkpoint/retry"
	"freshet/exec/connector"
	"freshet/exec/format"
	"freshet/exec/format/codec"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

const (
	defaultCommitInterval     = 100 * time.Millisecond
	defaultTransactionTimeout = 5 * time.Minute // brokers allow 15 by default
	defaultMessageBytes       = 1_000_012       // as brokers have it

	// sendBytes bounds the records that wait for the brokers' answer.
	sendBytes = 16 << 20

	commitTimeout = 3 * requestTimeout
)

var compressions = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(),
	"gzip": kgo.GzipCompression(), "zstd": kgo.ZstdCompression(),
}

// sink keeps its last epoch as the offset of a consumer group, which a
// transaction can commit together with its records. The group and the
// transactional id have one name, and opening it fences any earlier producer.
type sink struct {
	*cluster
	id       string
	output   *format.MessageOutput
	interval time.Duration
	settings []kgo.Opt

	ctx         context.Context
	client      *kgo.Client
	begun       bool
	unflushed   int // bytes
	ended       uint64
	committedAt time.Time
	refused     atomic.Pointer[error] // the first record of the transaction that failed
}

// NewSink reads the options of a sink to one topic, and returns it unopened.
func NewSink(env connector.Env, r *catalog.Relation, token string, options *option.Reader, zone *time.Location) (connector.Sink, error) {
	c := readCluster(env, options)
	output, err := codec.NewMessageOutput(r, c.topic, options, zone)
	if err != nil {
		return nil, err
	}
	s := &sink{cluster: c, id: "freshet-" + token, output: output}
	s.interval = options.Duration("commit_interval", defaultCommitInterval)
	compression := options.Choice(options.Spelling("compression", "properties.compression.codec"), "snappy", "none", "snappy", "lz4", "gzip", "zstd")
	messageBytes := options.Int(options.Spelling("max_message_bytes", "properties.message.max.bytes"), defaultMessageBytes, 1024, sendBytes)
	s.settings = []kgo.Opt{
		kgo.TransactionalID(s.id), kgo.TransactionTimeout(options.Duration("transaction_timeout", defaultTransactionTimeout)),
		kgo.DefaultProduceTopic(s.topic), kgo.ProducerBatchCompression(compressions[compression]), kgo.ProducerBatchMaxBytes(int32(messageBytes)),
		kgo.MaxBufferedRecords(sendBytes/recordOverhead + 1), kgo.RecordDeliveryTimeout(requestTimeout),
		// Later versions add groups to a transaction in another way than commitEpoch does.
		kgo.MaxVersions(kversion.V3_8_0()),
	}
	return s, nil
}

// Check implements connector.RemoteSink.
func (s *sink) Check(ctx context.Context) error {
	if err := s.reach(ctx); err != nil {
		return err
	}
	return s.output.Prepare(ctx)
}

// Forgets marks the type: brokers drop the offsets of a group that is silent for a week.
func (s *sink) Forgets() {}

// Open implements connector.Sink.
func (s *sink) Open(ctx context.Context) (delivered uint64, err error) {
	if s.client, err = s.connect(ctx, s.settings...); err != nil {
		return 0, err
	}
	s.ctx = ctx
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := s.describe(ctx, s.client); err != nil {
		return 0, err
	}
	if err := s.output.Prepare(ctx); err != nil {
		return 0, err
	}
	// Brokers let the last opener win. A leader that is deposed right after this check
	// aborts one transaction of its successor, which opens again and repeats it.
	if err := s.env.Reign.Check(); err != nil {
		return 0, err
	}
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		return 0, s.explain(err)
	}
	offsets, err := kadm.NewClient(s.client).FetchOffsets(kadm.RequireStable(ctx), s.id)
	if err = errors.Join(err, offsets.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, s.explain(err)
	}
	stored, _ := offsets.Lookup(s.topic, 0)
	return uint64(max(stored.At, 0)), nil
}

// Write implements connector.Sink.
func (s *sink) Write(epoch uint64, changes *vec.Batch) error {
	return s.output.Encode(epoch, changes, s.send)
}

// EndEpoch implements connector.Sink.
func (s *sink) EndEpoch(epoch uint64) error {
	s.ended = epoch
	return s.output.EndEpoch(epoch, s.send)
}

func (s *sink) send(key, value []byte) error {
	if !s.begun {
		if err := s.client.BeginTransaction(); err != nil {
			return s.explain(err)
		}
		s.begun = true
	}
	record := &kgo.Record{Key: bytes.Clone(key), Value: bytes.Clone(value)}
	s.client.Produce(s.ctx, record, s.sent)
	if s.unflushed += len(key) + len(value) + recordOverhead; s.unflushed >= sendBytes {
		return s.flush()
	}
	return s.refusal()
}

// flush also keeps the client's buffer from filling. Produce would then wait without
// end for a broker that is gone, since a record that may have arrived never times out.
func (s *sink) flush() error {
	ctx, cancel := context.WithTimeout(s.ctx, commitTimeout)
	defer cancel()
	s.unflushed = 0
	err := s.client.Flush(ctx)
	return cmp.Or(s.refusal(), s.explain(err))
}

func (s *sink) sent(_ *kgo.Record, err error) {
	if err != nil {
		s.refused.CompareAndSwap(nil, new(err))
	}
}

func (s *sink) refusal() error {
	if err := s.refused.Load(); err != nil {
		return s.explain(*err)
	}
	return nil
}

// Due implements connector.Sink.
func (s *sink) Due() time.Time { return s.committedAt.Add(s.interval) }

// Commit implements connector.Sink. Epochs without records need no transaction.
func (s *sink) Commit() error {
	if !s.begun {
		return nil
	}
	if err := s.flush(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, commitTimeout)
	defer cancel()
	err := persist(ctx, s.commitEpoch)
	if err = cmp.Or(err, s.env.Reign.Check()); err == nil {
		err = s.client.EndTransaction(ctx, kgo.TryCommit)
	}
	s.begun, s.committedAt = err != nil, s.env.Now()
	return s.explain(err)
}

// persist repeats a step while a coordinator answers that it is busy, loading or
// moving. The client does that for its own requests, but not for those made by hand.
func persist(ctx context.Context, step func(context.Context) error) (err error) {
	retry.Backoff{First: 10 * time.Millisecond, Longest: requestTimeout / 4}.Repeat(ctx, func() bool {
		err = step(ctx)
		return kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
	})
	return err
}

// commitEpoch adds the last epoch to the transaction. It may be repeated.
func (s *sink) commitEpoch(ctx context.Context) error {
	producer, generation, err := s.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = s.id, s.id, producer, generation
	added, err := add.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset = int64(s.ended)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = s.id, s.id, producer, generation
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errors.New("the group coordinator did not answer for the sink's epoch")
	}
	return kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
}

// Close implements connector.Sink. An open transaction would hold the topic's
// readers back until it timed out, so it is aborted if the brokers answer.
func (s *sink) Close() {
	if s.client == nil {
		return
	}
	if s.begun {
		ctx, cancel := context.WithTimeout(s.ctx, time.Second)
		if s.client.AbortBufferedRecords(ctx) == nil {
			_ = s.client.EndTransaction(ctx, kgo.TryAbort) // else the next Open aborts it
		}
		cancel()
	}
	s.client.Close()
	s.client, s.begun, s.unflushed = nil, false, 0
	s.refused.Store(nil)
	s.output.Reset()
}
