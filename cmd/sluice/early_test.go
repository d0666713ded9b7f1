package main

import (
	"testing"

	"github.com/elazarl/goproxy"
)

func TestGoproxyHasNoBuiltInAuthority(t *testing.T) {
	if goproxy.GoproxyCa.Leaf.IsCA {
		t.Error("goproxy has parsed its own authority, which slows every start")
	}
}
