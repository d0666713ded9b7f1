package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/klog/v2"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/sluice/sluice/launcher/cloud/pod"
	"github.com/sluice/sluice/policy/textutil"
)

const maxStderrBytes = 4096

// execStream is the standard input and output of [pod.ConnectCommand].
type execStream struct {
	stdout *io.PipeReader
	stdin  *io.PipeWriter
	cancel context.CancelFunc
}

func (s *execStream) Read(data []byte) (int, error)  { return s.stdout.Read(data) }
func (s *execStream) Write(data []byte) (int, error) { return s.stdin.Write(data) }

func (s *execStream) Close() error {
	s.cancel()
	return errors.Join(s.stdin.Close(), s.stdout.Close())
}

// openStream returns when the relay in the pod has reached the supervisor. The stream outlives ctx.
func (b *Backend) openStream(ctx context.Context, podName string) (io.ReadWriteCloser, error) {
	executor, err := b.newExecutor(podName)
	if err != nil {
		return nil, err
	}
	// The zero logger discards client-go's messages about a closed stream, which would mix with the command's output.
	streamCtx, cancel := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	stdinReader, stdinWriter := io.Pipe()
	stdoutReader, stdoutWriter := io.Pipe()
	stream := &execStream{stdout: stdoutReader, stdin: stdinWriter, cancel: cancel}
	go func() {
		var stderr limitedBuffer
		options := remotecommand.StreamOptions{Stdin: stdinReader, Stdout: stdoutWriter, Stderr: &stderr}
		err := executor.StreamWithContext(streamCtx, options)
		if text := stderr.String(); err != nil && text != "" {
			err = fmt.Errorf("%w: %s", err, text)
		}
		stdoutWriter.CloseWithError(err)
		stdinReader.CloseWithError(err)
	}()
	readyCtx, cancelReady := context.WithTimeout(ctx, requestTimeout)
	defer cancelReady()
	stopTimeout := context.AfterFunc(readyCtx, func() { stream.Close() })
	var greeting [1]byte
	_, err = io.ReadFull(stream, greeting[:])
	if !stopTimeout() {
		err = cmp.Or(context.Cause(readyCtx), err)
	}
	if err == nil && greeting[0] != pod.ReadyByte {
		err = fmt.Errorf("%s sent %q in place of its greeting", pod.ConnectCommand, greeting[:])
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// newExecutor prefers WebSocket, and uses SPDY with a server or proxy that refuses the upgrade.
func (b *Backend) newExecutor(podName string) (remotecommand.Executor, error) {
	address := b.pods.client.Post().AbsPath(b.pods.path, podName, "exec").Param("container", SessionContainer).
		Param("command", path.Join(pod.ProgramDir, helperProgram)).Param("command", pod.ConnectCommand).
		Param("stdin", "true").Param("stdout", "true").Param("stderr", "true").URL()
	webSocketExecutor, err := remotecommand.NewWebSocketExecutor(b.restConfig, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdyExecutor, err := remotecommand.NewSPDYExecutor(b.restConfig, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocketExecutor, spdyExecutor, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// limitedBuffer keeps the first maxStderrBytes that are written to it.
type limitedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.buffer.Write(data[:min(len(data), maxStderrBytes-b.buffer.Len())])
	return len(data), nil
}

func (b *limitedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return textutil.Printable(strings.TrimSpace(b.buffer.String()))
}
