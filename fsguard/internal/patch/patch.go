// Package patch formats the change to one file as a diff that `git apply` accepts.
package patch

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice/sluice/policy/gitrepo"
)

// Version is a file before or after a change. A nil *Version is a missing file.
type Version struct {
	Mode fs.FileMode
	// Content is a symlink's target.
	Content []byte
}

func (v *Version) getContent() []byte {
	if v == nil {
		return nil
	}
	return v.Content
}

// formatMode returns the mode as Git records it.
func (v *Version) formatMode() string {
	switch {
	case v.Mode&fs.ModeSymlink != 0:
		return "120000"
	case v.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// BinaryStyle is how a change to a binary file is shown.
type BinaryStyle int

// The styles.
const (
	// AsText treats every file as text. A shell runs a script with a NUL byte, so a reviewer must see it.
	AsText BinaryStyle = iota
	// AsNotice says only that the file differs.
	AsNotice
	// AsLiteral includes the content, in Git's binary format.
	AsLiteral
)

// maxTextBytes is the size above which a file counts as binary.
const maxTextBytes = 8 << 20

// Diff is the change to the file at Name, which is relative to the work tree.
type Diff struct {
	Name          string
	Before, After *Version
}

// IsBinary reports whether either version is not text.
func (d Diff) IsBinary() bool {
	return slices.ContainsFunc([][]byte{d.Before.getContent(), d.After.getContent()}, func(content []byte) bool {
		return len(content) > maxTextBytes || bytes.IndexByte(content, 0) >= 0
	})
}

func (d Diff) formatHunks(oldLabel, newLabel string) string {
	before := string(d.Before.getContent())
	edits := udiff.Lines(before, string(d.After.getContent()))
	text, _ := udiff.ToUnified(oldLabel, newLabel, before, edits, udiff.DefaultContextLines) // the edits fit before
	return text
}

// CountLines returns the numbers of added and removed lines in the result of [Diff.Format] for a text file.
func CountLines(text string) (addedCount, removedCount int) {
	isInHunk := false
	for line := range strings.Lines(text) {
		isInHunk = line[0] == '@' || (isInHunk && line[0] != 'd') // a change of type has a second "diff" line
		if isInHunk && line[0] == '+' {
			addedCount++
		} else if isInHunk && line[0] == '-' {
			removedCount++
		}
	}
	return addedCount, removedCount
}

// Format returns the diff, or "" if Git would see no change. objectFormat matters only for [AsLiteral].
func (d Diff) Format(style BinaryStyle, objectFormat gitrepo.ObjectFormat) string {
	oldLabel := quotePath("a/" + d.Name)
	newLabel := quotePath("b/" + d.Name)
	header := fmt.Sprintf("diff --git %s %s\n", oldLabel, newLabel)
	hasSameContent := bytes.Equal(d.Before.getContent(), d.After.getContent())
	switch {
	case d.Before == nil && d.After == nil:
		return ""
	case d.Before == nil:
		header += "new file mode " + d.After.formatMode() + "\n"
		oldLabel = "/dev/null"
	case d.After == nil:
		header += "deleted file mode " + d.Before.formatMode() + "\n"
		newLabel = "/dev/null"
	case d.Before.Mode.Type() != d.After.Mode.Type():
		removal := Diff{Name: d.Name, Before: d.Before}
		return removal.Format(style, objectFormat) + Diff{Name: d.Name, After: d.After}.Format(style, objectFormat)
	case d.Before.formatMode() != d.After.formatMode():
		header += fmt.Sprintf("old mode %s\nnew mode %s\n", d.Before.formatMode(), d.After.formatMode())
	case hasSameContent:
		return ""
	}
	switch {
	case hasSameContent:
		return header
	case style == AsText || !d.IsBinary():
		return header + d.formatHunks(terminateLabel(oldLabel), terminateLabel(newLabel))
	case style == AsNotice:
		return header + fmt.Sprintf("Binary files %s and %s differ\n", oldLabel, newLabel)
	}
	header += fmt.Sprintf("index %x..%x\n", d.Before.computeID(objectFormat), d.After.computeID(objectFormat))
	return header + "GIT binary patch\n" + formatLiteral(d.After.getContent()) + formatLiteral(d.Before.getContent())
}

// terminateLabel ends a name that has a space with a tab, as Git does.
func terminateLabel(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}

// computeID returns the id of the version's blob, which is all zeros for a missing file.
func (v *Version) computeID(format gitrepo.ObjectFormat) []byte {
	id := []byte(format.ComputeBlobID(v.getContent()))
	if v == nil {
		clear(id)
	}
	return id
}

// quotePath uses Git's C-style quoting if path has a character that would be ambiguous.
func quotePath(path string) string {
	isSpecial := func(c rune) bool { return c < ' ' || c == '"' || c == '\\' || c == 0x7f }
	if utf8.ValidString(path) && !strings.ContainsFunc(path, isSpecial) {
		return path
	}
	var quoted strings.Builder
	for _, c := range []byte(path) {
		if isSpecial(rune(c)) || c >= utf8.RuneSelf {
			fmt.Fprintf(&quoted, `\%03o`, c)
		} else {
			quoted.WriteByte(c)
		}
	}
	return `"` + quoted.String() + `"`
}

// formatLiteral returns a hunk with content, deflated and in Git's base 85, whose alphabet encoding/ascii85 lacks.
func formatLiteral(content []byte) string {
	const (
		alphabet    = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
		lineLengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	)
	var deflated bytes.Buffer
	writer := zlib.NewWriter(&deflated)
	_, _ = writer.Write(content) // a buffer does not fail
	_ = writer.Close()
	text := fmt.Appendf(nil, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lineLengths)) {
		text = append(text, lineLengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for divisor := uint32(85 * 85 * 85 * 85); divisor > 0; divisor /= 85 {
				text = append(text, alphabet[value/divisor%85])
			}
		}
		text = append(text, '\n')
	}
	return string(text) + "\n"
}
