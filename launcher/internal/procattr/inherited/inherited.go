// Package inherited reads the attributes that a process passes to its children.
// It has few imports, because sluice-sh starts for every command.
package inherited

// Limit is one resource limit.
type Limit struct {
	// Name is the resource's, such as RLIMIT_NOFILE.
	Name       string
	Resource   int
	Soft, Hard uint64
}

// Attributes are what a process inherits from its parent, apart from its environment and descriptors.
type Attributes struct {
	Umask, Nice int
	Limits      []Limit
}
