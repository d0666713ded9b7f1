package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The names of MIT Kerberos's keys, other than credentials.
const (
	primaryKeyName     = "krb_ccache:primary"
	principalKeyName   = "__krb5_princ__"
	timeOffsetsKeyName = "__krb5_time_offsets__"
)

// readKeyringCache returns the cache KEYRING:residual in the file format. residual is [ANCHOR:]COLLECTION[:CACHE].
func readKeyringCache(residual string) ([]byte, error) {
	// Reading a key requires possession through the process keyring, which only the thread that creates it has.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cacheID, err := findCacheKeyring(residual)
	if err != nil {
		return nil, err
	}
	principalID, err := unix.KeyctlSearch(cacheID, "user", principalKeyName, 0)
	if err != nil {
		return nil, fmt.Errorf("find key %s: %w", principalKeyName, err)
	}
	timeOffsetsID, _ := unix.KeyctlSearch(cacheID, "user", timeOffsetsKeyName, 0) // the key is optional
	links, err := readKey(cacheID)
	if err != nil {
		return nil, err
	}
	keyIDs := []int{principalID}
	for link := range slices.Chunk(links, 4) {
		if id := int(binary.NativeEndian.Uint32(link)); id != principalID && id != timeOffsetsID {
			keyIDs = append(keyIDs, id)
		}
	}
	data := []byte(cacheFileHeader)
	for _, id := range keyIDs {
		payload, err := readKey(id)
		// A credential's key expires with its ticket, and stays linked until the kernel collects it.
		if err != nil && (id == principalID || !errors.Is(err, unix.EKEYEXPIRED)) {
			return nil, err
		}
		data = append(data, payload...)
	}
	return data, nil
}

func findCacheKeyring(residual string) (int, error) {
	anchor, names, hasAnchor := strings.Cut(residual, ":")
	if !hasAnchor {
		names = residual
		anchor = "legacy"
	}
	collection, cacheName, _ := strings.Cut(names, ":")
	collectionID, err := findCollectionKeyring(anchor, collection)
	if err != nil {
		return 0, fmt.Errorf("find collection %s: %w", collection, err)
	}
	if cacheName == "" {
		cacheName, err = readPrimaryCacheName(collectionID)
		if err != nil {
			return 0, err
		}
	}
	return unix.KeyctlSearch(collectionID, "keyring", cacheName, 0)
}

func findCollectionKeyring(anchor, collection string) (int, error) {
	anchorID := unix.KEY_SPEC_SESSION_KEYRING
	name := "_krb_" + collection
	switch anchor {
	case "user":
		anchorID = unix.KEY_SPEC_USER_KEYRING
	case "persistent":
		name = "_krb"
		var err error
		anchorID, err = unix.KeyctlInt(unix.KEYCTL_GET_PERSISTENT, os.Geteuid(), unix.KEY_SPEC_PROCESS_KEYRING, 0, 0)
		if err != nil { // the kernel has no persistent keyrings
			anchorID = unix.KEY_SPEC_USER_KEYRING
		}
	}
	return unix.KeyctlSearch(anchorID, "keyring", name, unix.KEY_SPEC_PROCESS_KEYRING)
}

func readPrimaryCacheName(collectionID int) (string, error) {
	const nameOffset = 8 // after a 32-bit version and a 32-bit length
	id, err := unix.KeyctlSearch(collectionID, "user", primaryKeyName, 0)
	if err != nil {
		return "", fmt.Errorf("find key %s: %w", primaryKeyName, err)
	}
	payload, err := readKey(id)
	return string(payload[min(len(payload), nameOffset):]), err
}

func readKey(id int) ([]byte, error) {
	var payload []byte
	for {
		size, err := unix.KeyctlBuffer(unix.KEYCTL_READ, id, payload, 0)
		if err != nil {
			return nil, fmt.Errorf("read key %d: %w", id, err)
		}
		if size <= len(payload) {
			return payload[:size], nil
		}
		payload = make([]byte, size)
	}
}
