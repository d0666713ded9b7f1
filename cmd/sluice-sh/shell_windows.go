package main

import "errors"

func runShell([]string) (int, error) {
	return 0, errors.New("Windows has no sandbox; run the agent in WSL 2") //nolint:staticcheck // a proper noun
}
