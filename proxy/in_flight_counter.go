package proxy

import (
	"context"
	"sync"
)

// inFlightCounter counts work in flight. Unlike a WaitGroup it may grow while a goroutine waits.
type inFlightCounter struct {
	mu    sync.Mutex
	count int
	idle  chan struct{} // made by a waiter
}

func (t *inFlightCounter) add(delta int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count += delta
	if t.count == 0 && t.idle != nil {
		close(t.idle)
		t.idle = nil
	}
	return t.count
}

// waitUntilIdle reports whether the count reached zero before ctx ended.
func (t *inFlightCounter) waitUntilIdle(ctx context.Context) bool {
	t.mu.Lock()
	if t.count == 0 {
		t.mu.Unlock()
		return true
	}
	if t.idle == nil {
		t.idle = make(chan struct{})
	}
	idle := t.idle
	t.mu.Unlock()
	select {
	case <-idle:
		return true
	case <-ctx.Done():
		return false
	}
}
