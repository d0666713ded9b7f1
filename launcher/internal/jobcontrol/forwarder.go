// Package jobcontrol makes the current process act as a command's representative
// towards the shell: it forwards signals, and manages the terminal's foreground process group.
package jobcontrol

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

const signalQueueSize = 16

// Forwarder passes the signals that this process receives to a function. A nil *Forwarder forwards nothing.
type Forwarder struct {
	queue    chan os.Signal
	stopOnce sync.Once
}

// Subscribe catches signals, and queues them until Start is called.
// A signal that is ignored, as under nohup, stays ignored so that the command inherits that disposition.
func Subscribe(signals []syscall.Signal) *Forwarder {
	f := &Forwarder{queue: make(chan os.Signal, signalQueueSize)}
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(f.queue, sig)
		}
	}
	return f
}

// Start calls deliver for each signal, in order, on a new goroutine.
func (f *Forwarder) Start(deliver func(syscall.Signal)) {
	if f == nil {
		return
	}
	go func() {
		for sig := range f.queue {
			deliver(sig.(syscall.Signal))
		}
	}()
}

// Stop ends the subscription. It may be called more than once.
func (f *Forwarder) Stop() {
	if f == nil {
		return
	}
	f.stopOnce.Do(func() {
		signal.Stop(f.queue)
		close(f.queue)
	})
}

// HasControllingTerminal reports whether this process has a controlling terminal.
func HasControllingTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	terminal.Close()
	return true
}
