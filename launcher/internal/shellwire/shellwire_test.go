package shellwire

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
)

func decodeRequest(data []byte) (*Request, error) {
	return ReadRequest([HeaderSize]byte(data), bytes.NewReader(data[HeaderSize:]))
}

func newTestRequest() *Request {
	limits := []inherited.Limit{{Name: "RLIMIT_NOFILE", Resource: 7, Soft: 1024, Hard: 1<<64 - 1}}
	return &Request{
		Dir:        "/a b",
		Args:       []string{"sh", "", "\xff\n"},
		Env:        []string{"A=1"},
		Attributes: inherited.Attributes{Umask: 0o22, Nice: -5, Limits: limits},
	}
}

func TestRequestRoundTrip(t *testing.T) {
	data := newTestRequest().Encode()
	if got, err := decodeRequest(data); err != nil || !reflect.DeepEqual(got, newTestRequest()) {
		t.Errorf("got %+v, %v", got, err)
	}
	data[0]++
	if _, err := decodeRequest(data); !errors.Is(err, ErrVersion) {
		t.Errorf("got %v, expected ErrVersion", err)
	}
}

func TestCorruptRequestHasArgumentsOrFails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		data := newTestRequest().Encode()
		for range 3 {
			data[HeaderSize+random.IntN(len(data)-HeaderSize)] = byte(random.Uint32())
		}
		if got, err := decodeRequest(data); err == nil && len(got.Args) == 0 {
			t.Fatalf("%q was accepted without arguments", data)
		}
	}
}
