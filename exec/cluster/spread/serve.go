package spread

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/rs/zerolog"

	"freshet/exec/cluster/peer"
	"freshet/exec/connector"
	"freshet/exec/intake"
)

// Serve has a node read for any leader, on that many goroutines at once.
func Serve(endpoint *peer.Endpoint, env connector.Env, decoders int, log zerolog.Logger) {
	pool := intake.NewPool(decoders, 0)
	endpoint.Handle(route, func(ctx context.Context, stream *peer.Stream) error {
		s := &server{env: env, pool: pool, log: log, stream: stream, stations: map[uint64]*station{}}
		defer s.close()
		for {
			head, body, err := receive(stream)
			if err == nil {
				err = s.obey(ctx, head, body)
			}
			if err != nil {
				return err
			}
		}
	})
}

// server is a node's end of one link. Its goroutine waits for no source.
type server struct {
	env      connector.Env
	pool     *intake.Pool
	log      zerolog.Logger
	stream   *peer.Stream
	stations map[uint64]*station
	closing  sync.WaitGroup
}

type station struct {
	*intake.Station
	ctx     context.Context
	cancel  context.CancelFunc
	reading sync.WaitGroup
}

func (s *server) obey(ctx context.Context, head label, body []byte) error {
	switch at := s.stations[head.Station]; {
	case head.Kind == pingKind:
		return s.stream.Send(head.on(nil))
	case head.Kind == openKind:
		var recipe intake.Recipe
		if json.Unmarshal(body, &recipe) != nil { // the error could quote a secret
			return errProtocol
		}
		at = &station{Station: intake.NewStation(s.env, &recipe, s.pool, s.log)}
		at.ctx, at.cancel = context.WithCancel(ctx)
		s.stations[head.Station] = at
	case at == nil: // an order can be overtaken by the end of its station
	case head.Kind == orderKind:
		var order intake.Order
		if err := json.Unmarshal(body, &order); err != nil {
			return err
		}
		at.reading.Go(func() { s.answer(head.Piece, at.Read(at.ctx, order)) })
	case head.Kind == forgetKind:
		at.Forget(string(body))
	case head.Kind == closeKind:
		s.shut(head.Station)
	default:
		return errProtocol
	}
	return nil
}

// answer leaves it to Receive to learn of a stream that has ended.
func (s *server) answer(piece uint64, out intake.Outcome) {
	for _, chunk := range out.Slice.Chunks {
		_ = s.stream.Send(label{Kind: chunkKind, Piece: piece}.on(chunk))
	}
	body, _ := json.Marshal(out) // no field can fail
	_ = s.stream.Send(label{Kind: outcomeKind, Piece: piece}.on(body))
}

func (s *server) shut(id uint64) {
	at := s.stations[id]
	delete(s.stations, id)
	at.cancel()
	s.closing.Go(func() {
		at.reading.Wait()
		at.Close()
	})
}

func (s *server) close() {
	for id := range s.stations {
		s.shut(id)
	}
	s.closing.Wait()
}
