// Package progress shows the status of long work on one terminal line.
package progress

import (
	"fmt"
	"io"
	"time"
)

const (
	delay     = 500 * time.Millisecond
	interval  = 100 * time.Millisecond
	eraseLine = "\r\x1b[K"
)

// Show writes the result of formatStatus to terminal, after a delay that quick work does not reach.
// stop ends that and erases the line. If terminal is nil, nothing is shown.
func Show(terminal io.Writer, formatStatus func() string) (stop func()) {
	if terminal == nil {
		return func() {}
	}
	stopping := make(chan struct{})
	stopped := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		defer close(stopped)
		for {
			fmt.Fprint(terminal, eraseLine+"sluice: "+formatStatus())
			select {
			case <-stopping:
				fmt.Fprint(terminal, eraseLine)
				return
			case <-time.After(interval):
			}
		}
	})
	return func() {
		if !timer.Stop() {
			close(stopping)
			<-stopped
		}
	}
}
