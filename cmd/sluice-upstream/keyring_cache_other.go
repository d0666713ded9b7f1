//go:build !linux

package main

import "errors"

func readKeyringCache(string) ([]byte, error) {
	return nil, errors.New("KEYRING caches exist only on Linux")
}
