package filesync

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice/sluice/policy/textutil"
)

// Above these sizes, a diff says only that a file differs.
const (
	maxDiffFileBytes  = 1 << 20
	maxDiffTotalBytes = 16 << 20
)

var gitModes = map[fileKind]string{kindRegular: "100644", kindExecutable: "100755", kindSymlink: "120000"}

// prefixBuffer keeps one byte more than maxDiffFileBytes, and discards the rest.
type prefixBuffer struct {
	data []byte
}

func (b *prefixBuffer) Write(data []byte) (int, error) {
	b.data = append(b.data, data[:min(len(data), maxDiffFileBytes+1-len(b.data))]...)
	return len(data), nil
}

type diffBuilder struct {
	text strings.Builder
}

func formatLabel(prefix, name string) string {
	if textutil.Printable(name) != name {
		return strconv.Quote(prefix + name)
	}
	return prefix + name
}

// addChange compares the file in files with after, the beginning of its new content.
func (d *diffBuilder) addChange(files *tree, change fileChange, after []byte) {
	oldLabel := formatLabel("a/", change.Path)
	newLabel := formatLabel("b/", change.Path)
	fmt.Fprintf(&d.text, "diff --git %s %s\n", oldLabel, newLabel)
	switch {
	case !change.Before.exists():
		fmt.Fprintf(&d.text, "new file mode %s\n", gitModes[change.After.Kind])
		oldLabel = "/dev/null"
	case !change.After.exists():
		fmt.Fprintf(&d.text, "deleted file mode %s\n", gitModes[change.Before.Kind])
		newLabel = "/dev/null"
	case change.Before.Kind != change.After.Kind:
		fmt.Fprintf(&d.text, "old mode %s\nnew mode %s\n", gitModes[change.Before.Kind], gitModes[change.After.Kind])
	}
	var before []byte
	if content, err := files.openContent(change.Path, change.Before.Kind); err == nil {
		before, _ = io.ReadAll(io.LimitReader(content, maxDiffFileBytes+1)) // applying the change reports a read error
		content.Close()
	}
	switch {
	case max(len(before), len(after)) > maxDiffFileBytes || d.text.Len() > maxDiffTotalBytes:
		fmt.Fprintf(&d.text, "Files %s and %s differ; the diff is too large to show\n", oldLabel, newLabel)
	case bytes.Equal(before, after):
	case bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0:
		fmt.Fprintf(&d.text, "Binary files %s and %s differ\n", oldLabel, newLabel)
	default:
		d.text.WriteString(udiff.Unified(oldLabel, newLabel, string(before), string(after)))
	}
}
