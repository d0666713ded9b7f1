package filesync

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// maxPointerBytes is the limit that Git LFS puts on a pointer file.
const maxPointerBytes = 1024

var (
	lfsPointerPattern = textutil.LazyRegexp(`(?m)^oid sha256:([0-9a-f]{64})\nsize \d+$`)
	lfsIDPattern      = textutil.LazyRegexp(`^[0-9a-f]{64}$`)
)

func getLFSPath(commonDir, objectID string) string {
	return filepath.Join(commonDir, "lfs", "objects", objectID[:2], objectID[2:4], objectID)
}

// listLFSObjects returns the stored LFS objects that the Git objects point to.
func listLFSObjects(git gitRunner, commonDir string, objects []string) ([]string, error) {
	if len(objects) == 0 || !pathutil.Exists(filepath.Join(commonDir, "lfs", "objects")) {
		return nil, nil
	}
	sizes, err := git.runWithInput(joinRecords(objects, "\n"), "cat-file",
		"--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)")
	if err != nil {
		return nil, err
	}
	var candidates []string
	for line := range strings.Lines(sizes) {
		if fields := strings.Fields(line); len(fields) >= 3 && fields[0] == "blob" {
			if size, err := strconv.Atoi(fields[2]); err == nil && size < maxPointerBytes {
				candidates = append(candidates, fields[1])
			}
		}
	}
	contents, err := git.runWithInput(joinRecords(candidates, "\n"), "cat-file", "--batch")
	var objectIDs []string
	for _, match := range lfsPointerPattern().FindAllStringSubmatch(contents, -1) {
		if pathutil.Exists(getLFSPath(commonDir, match[1])) {
			objectIDs = append(objectIDs, match[1])
		}
	}
	slices.Sort(objectIDs)
	return slices.Compact(objectIDs), err
}

func sendLFSObjects(output *encoder, commonDir string, objectIDs []string) error {
	for _, objectID := range objectIDs {
		file, err := os.Open(getLFSPath(commonDir, objectID))
		if err != nil {
			return err
		}
		err = output.copyContent(file)
		file.Close()
		if err := errors.Join(err, output.endBlob(err)); err != nil {
			return err
		}
	}
	return nil
}

func receiveLFSObject(input *decoder, commonDir, objectID string) error {
	if !lfsIDPattern().MatchString(objectID) {
		return fmt.Errorf("%q is not the id of an LFS object", objectID)
	}
	target := getLFSPath(commonDir, objectID)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(target), temporaryPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	received, err := copyAndHash(file, input.openBlob(), kindRegular)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(received.Digest[:]) != objectID {
		return fmt.Errorf("the content of the LFS object %s does not match its id", objectID)
	}
	return os.Rename(file.Name(), target)
}
