package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/credentials"
)

const (
	// builtInCacheName is MIT's default for default_ccache_name.
	builtInCacheName = "FILE:/tmp/krb5cc_%{uid}"
	// cacheFileHeader is version 4 of the file format, without header fields. KEYRING and KCM caches
	// serialize the principal and the credentials that follow it in the same way.
	cacheFileHeader = "\x05\x04\x00\x00"
)

// loadDefaultTicketCache reads the cache in KRB5CCNAME. Without it, it tries default_ccache_name and MIT's default.
func loadDefaultTicketCache(config *kerberosConfig) (*credentials.CCache, error) {
	if name := os.Getenv("KRB5CCNAME"); name != "" {
		return loadTicketCache(name, config.kcmSocketPath)
	}
	cache, err := loadTicketCache(config.defaultCacheName, config.kcmSocketPath)
	if err != nil {
		if fileCache, fileErr := loadTicketCache(builtInCacheName, ""); fileErr == nil {
			return fileCache, nil
		}
	}
	return cache, err
}

func loadTicketCache(name, kcmSocketPath string) (*credentials.CCache, error) {
	uid := strconv.Itoa(os.Getuid())
	name = strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{USERID}", uid).Replace(name)
	var data []byte
	var err error
	switch cacheType, residual, _ := strings.Cut(name, ":"); cacheType {
	case "KEYRING":
		data, err = readKeyringCache(residual)
	case "KCM":
		data, err = readKCMCache(kcmSocketPath, residual)
	default:
		data, err = os.ReadFile(strings.TrimPrefix(name, "FILE:"))
	}
	if err == nil && len(data) <= len(cacheFileHeader) {
		err = errors.New("the cache is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("no Kerberos tickets in %s (%w); run kinit with a FILE, KEYRING or KCM cache", name, err)
	}
	cache := &credentials.CCache{}
	return cache, cache.Unmarshal(data)
}
