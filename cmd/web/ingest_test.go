package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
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
