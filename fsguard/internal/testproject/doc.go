// Package testproject gives the tests of fsguard a home directory with a Git project, and runs commands in the
// mounts that a policy plans for it.
package testproject
