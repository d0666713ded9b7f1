package event

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/policy/lockwait"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

const (
	// The log is two files of JSON lines. When the newer exceeds maxLogBytes, it replaces the older.
	maxLogBytes   = 8 << 20
	flushInterval = 250 * time.Millisecond
	// maxBatchSize is the number of distinct events that one Writer accepts in a flushInterval.
	maxBatchSize = 500
)

func getLogPath(stateDir string) string { return filepath.Join(stateDir, "log.jsonl") }

// Writer appends one sandbox's events to the log in batches. Several processes may write the same log.
type Writer struct {
	path    string
	onError func(error)

	flushMu       sync.Mutex // keeps batches in order
	errorReported bool

	mu           sync.Mutex
	batch        []Event
	batchIndex   map[dedupKey]int
	droppedCount int
}

// dedupKey is the fields that events must share to be merged into one record.
type dedupKey struct {
	commandID   int
	inbound     proxy.Inbound
	destination netrule.Destination
	request     proxy.RequestLine
	path        string
	credential  string
	reason      string
	failed      bool
}

// NewWriter returns a writer for the log in stateDir. It calls onError the first time that events are lost.
func NewWriter(stateDir string, onError func(error)) *Writer {
	return &Writer{path: getLogPath(stateDir), onError: onError}
}

// Add queues e for the next flush.
func (w *Writer) Add(e Event) {
	key := dedupKey{e.CommandID, e.Door, e.Destination, e.Request, e.Path, e.Credential, e.Reason, e.Failure != nil}
	if e.Allowed { // an install makes thousands of requests under one rule
		key.request.Path = ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	index, isDuplicate := w.batchIndex[key]
	switch {
	case isDuplicate:
		record := &w.batch[index]
		record.Count = max(record.Count, 1) + 1
		if record.Request != e.Request {
			record.Request.Path = ""
		}
		record.Sent += e.Sent
		record.Received += e.Received
	case len(w.batch) == maxBatchSize:
		w.droppedCount++
	default:
		if w.batchIndex == nil {
			w.batchIndex = map[dedupKey]int{}
			time.AfterFunc(flushInterval, w.Flush)
		}
		w.batchIndex[key] = len(w.batch)
		w.batch = append(w.batch, e)
	}
}

// Flush writes the queued events.
func (w *Writer) Flush() {
	w.flushMu.Lock()
	err := w.writeBatch()
	isFirstError := err != nil && !w.errorReported
	if isFirstError {
		w.errorReported = true
	}
	w.flushMu.Unlock()
	if isFirstError {
		w.onError(err)
	}
}

func (w *Writer) writeBatch() error {
	w.mu.Lock()
	batch := w.batch
	droppedCount := w.droppedCount
	w.batch = nil
	w.batchIndex = nil
	w.droppedCount = 0
	w.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	var overflowErr error
	if droppedCount > 0 {
		overflowErr = fmt.Errorf("%d events came too fast to be logged", droppedCount)
		batch = append(batch, Event{
			Format:  FormatVersion,
			Kind:    Network,
			Run:     batch[0].Run,
			Command: batch[0].Command,
			Time:    time.Now(),
			Failure: &proxy.Failure{Stage: proxy.Overload, Err: overflowErr},
		})
	}
	return errors.Join(overflowErr, appendRecords(w.path, batch))
}

func appendRecords(path string, events []Event) error {
	// The leading newline terminates a record that a kill or a full disk truncated.
	text := bytes.NewBufferString("\n")
	for _, e := range events {
		if err := json.NewEncoder(text).Encode(e); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lockwait.Acquire(context.Background(), lock.Path(), lockwait.Timeout, lock.TryLock); err != nil {
		return err
	}
	defer lock.Close()
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		if err := os.Rename(path, path+".1"); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	lastByte := []byte{'\n'}
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		_, _ = f.ReadAt(lastByte, info.Size()-1) // a failure loses at most one record
	}
	if lastByte[0] == '\n' {
		text.Next(1)
	}
	_, err = f.Write(text.Bytes())
	return errors.Join(err, f.Close())
}
