// Package e2e tests the real program, as ordinary users, in a closed lab network.
package e2e
