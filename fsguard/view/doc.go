// Package view gives a process outside the sandbox the file access of one inside: the same decisions, and the
// same private /tmp and caches. It is not a supported API.
package view
