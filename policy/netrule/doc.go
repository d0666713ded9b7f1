// Package netrule makes the destination decision: may a sandboxed command reach this host and port?
//
// [New] compiles the network settings into an immutable [RuleSet]. A name must pass [RuleSet.DecideName] before it is
// resolved, and each of its addresses must then pass [RuleSet.Decide]. Blocked hosts are checked first, then the
// address's [Class], then the allowlists. [RuleSet.DatagramRules] states the same decision for a packet filter.
//
// The package performs no I/O and enforces nothing. Apart from the names that package policy
// has aliases for, it is not a supported API.
package netrule
