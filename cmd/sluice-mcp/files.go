package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/cmd/sluice-mcp/internal/textfile"
	"github.com/sluice/sluice/launcher"
)

const defaultLineLimit = 2000

type readInput struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"the first line, from 1"`
	Column int    `json:"column,omitempty" jsonschema:"the first character of that line, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many lines; 2000 by default"`
}

func readFile(ctx context.Context, session *launcher.Session, in readInput) (result, error) {
	f, err := session.Open(in.Path)
	if err != nil {
		return result{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return result{}, err
	}
	var content io.Reader = transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	if info.IsDir() {
		entries, err := f.(fs.ReadDirFile).ReadDir(0)
		if err != nil {
			return result{}, err
		}
		var names bytes.Buffer
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() {
				name += "/"
			}
			fmt.Fprintln(&names, name)
		}
		content = &names
	}
	start := position{line: max(in.Offset, 1), column: max(in.Column, 1)}
	text, next, err := readPage(ctx, content, start, cmp.Or(max(in.Limit, 0), defaultLineLimit))
	if errors.Is(err, errBinaryFile) {
		return result{}, fmt.Errorf("%s is a binary file of %d bytes", in.Path, info.Size())
	}
	if next != (position{}) {
		text += next.describeContinuation()
	}
	return result{Output: text}, err
}

type writeInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// writeFile keeps the encoding and line ends of an existing text file, since read_file does not show the encoding.
func writeFile(_ context.Context, session *launcher.Session, in writeInput) (result, error) {
	data := []byte(in.Content)
	wasRead := false
	err := session.EditFile(in.Path, func(old []byte) (_ []byte, err error) {
		wasRead = true
		data, err = textfile.Rewrite(old, in.Content)
		return data, err
	})
	_, isDenied := errors.AsType[*launcher.DeniedError](err)
	// EditFile fails for a missing or very large file.
	if err != nil && !wasRead && !isDenied {
		err = session.WriteFile(in.Path, data)
	}
	if err != nil {
		return result{}, err
	}
	output := fmt.Sprintf("wrote %d bytes", len(data))
	if string(data) != in.Content {
		output += ", converted to the encoding and line ends that the file had"
	}
	return result{Output: output}, nil
}

type editInput struct {
	Path string `json:"path"`
	Old  string `json:"old" jsonschema:"the exact text, which must occur once unless all is set"`
	New  string `json:"new"`
	All  bool   `json:"all,omitempty"`
}

func editFile(_ context.Context, session *launcher.Session, in editInput) (result, error) {
	replacementCount := 0
	err := session.EditFile(in.Path, func(old []byte) (edited []byte, err error) {
		edited, replacementCount, err = textfile.Replace(old, in.Old, in.New, in.All)
		return edited, err
	})
	if err != nil {
		return result{}, err
	}
	return result{Output: fmt.Sprint("replacements: ", replacementCount)}, nil
}
