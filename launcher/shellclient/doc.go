// Package shellclient runs a command in a session with the least possible start-up work. It is the implementation of
// sluice-sh, and not a supported API.
package shellclient
