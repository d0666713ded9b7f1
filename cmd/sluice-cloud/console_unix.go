//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/launcher/cloud"
)

func subscribeToSizes() <-chan cloud.WindowSize {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	sizes := make(chan cloud.WindowSize)
	go func() {
		for range changes {
			sizes <- readWindowSize()
		}
	}()
	return sizes
}
