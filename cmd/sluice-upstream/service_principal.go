package main

import (
	"context"
	"iter"
	"net"
	"slices"
	"strings"
	"time"
)

// canonicalization is a value of dns_canonicalize_hostname.
type canonicalization int

const (
	canonicalizeAlways canonicalization = iota // MIT's default
	canonicalizeNever
	canonicalizeOnFallback
)

const (
	maxAliasDepth           = 8
	canonicalizationTimeout = 3 * time.Second
)

func parseCanonicalization(value string) canonicalization {
	switch strings.ToLower(value) {
	case "fallback":
		return canonicalizeOnFallback
	case "n", "no", "false", "nil", "0", "off":
		return canonicalizeNever
	}
	return canonicalizeAlways
}

// iterateServiceHosts yields the host names to try in the service principal of host, in order.
// With "fallback", DNS is queried only if the caller continues after the first name.
func (c *kerberosConfig) iterateServiceHosts(host string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if c.canonicalization == canonicalizeAlways {
			// host comes last, for a realm that has a principal only for the alias.
			slices.Values(slices.Compact(append(c.lookUpCanonicalNames(host), host)))(yield)
			return
		}
		qualifiedHost := c.qualifyShortName(host)
		names := slices.Compact([]string{qualifiedHost, host})
		for _, name := range names {
			if !yield(name) {
				return
			}
		}
		if c.canonicalization == canonicalizeOnFallback {
			wasTried := func(name string) bool { return slices.Contains(names, name) }
			slices.Values(slices.DeleteFunc(c.lookUpCanonicalNames(host), wasTried))(yield)
		}
	}
}

// qualifyShortName appends qualify_shortname to a host of a single label.
func (c *kerberosConfig) qualifyShortName(host string) string {
	if strings.ContainsAny(host, ".:") || c.shortNameDomain == "" {
		return host
	}
	return host + "." + c.shortNameDomain
}

// lookUpCanonicalNames returns the PTR name of host's address, if rdns is set, and the end of host's CNAME chain.
func (c *kerberosConfig) lookUpCanonicalNames(host string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), canonicalizationTimeout)
	defer cancel()
	canonicalName := host
	// LookupCNAME may follow only one alias.
	for range maxAliasDepth {
		target, err := net.DefaultResolver.LookupCNAME(ctx, canonicalName)
		if err != nil || target == canonicalName {
			break
		}
		canonicalName = target
	}
	names := []string{canonicalName}
	if c.LibDefaults.RDNS {
		names = slices.Insert(names, 0, lookUpReverseNames(ctx, canonicalName)...)
	}
	for index, name := range names {
		names[index] = strings.ToLower(strings.TrimSuffix(name, "."))
	}
	return slices.Compact(names)
}

// lookUpReverseNames returns the first PTR name of host's first address, or nil.
func lookUpReverseNames(ctx context.Context, host string) []string {
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil
	}
	names, _ := net.DefaultResolver.LookupAddr(ctx, addresses[0]) // a PTR record is optional
	return names[:min(len(names), 1)]
}
