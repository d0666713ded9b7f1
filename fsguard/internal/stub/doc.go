// Package stub creates the mount points that a missing path needs on the host, and removes them after the last run.
package stub
