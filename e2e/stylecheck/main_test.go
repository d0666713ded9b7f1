package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckTree(t *testing.T) {
	for statement, expected := range map[string]string{
		"if f(); a {}":                 "side effect",
		"switch a = 1; {}":             "side effect",
		"a, b = 1, 2":                  "several assignments",
		"_ = a || b && c":              "without parentheses",
		"_ = map[bool]int{true: 1}[a]": "indexed in place",
		"if a := f(); a {}":            "",
		"if err = f(); err != nil {}":  "",
		"a, b = f()":                   "",
		"_ = a || (b && c)":            "",
	} {
		root := t.TempDir()
		source := "package p\nfunc f() {\n" + statement + "\n}\n"
		if err := os.WriteFile(filepath.Join(root, "p.go"), []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		count, err := checkTree(root, &output)
		if err != nil || (count == 0) != (expected == "") || !strings.Contains(output.String(), expected) {
			t.Errorf("%s: got %q and error %v, expected the finding %q", statement, &output, err, expected)
		}
	}
}
