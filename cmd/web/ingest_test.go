package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"freshet/sql"
)

func TestBodiesShareALimit(t *testing.T) {
	s := &Server{}
	s.buffered.Store(maxBufferedBytes - 10)
	read := func(size int) error {
		_, err := s.readBody(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size))))
		return err
	}
	if err := read(10); err != nil {
		t.Fatal(err)
	}
	if err := read(1); !errors.Is(err, errBusy) {
		t.Errorf("got %v", err)
	}
}

func TestABodyThatStallsIsATimeout(t *testing.T) {
	stalled := httptest.NewRequest(http.MethodPost, "/", iotest.ErrReader(os.ErrDeadlineExceeded))
	if _, err := new(Server).readBody(httptest.NewRecorder(), stalled); err == nil || statusOf(sql.AsError(err).Code) != http.StatusRequestTimeout {
		t.Errorf("got %v", err)
	}
}
