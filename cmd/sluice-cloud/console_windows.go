package main

import "github.com/sluice/sluice/launcher/cloud"

// subscribeToSizes returns nil, because Windows has no signal for a new size.
func subscribeToSizes() <-chan cloud.WindowSize { return nil }
