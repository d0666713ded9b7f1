package managed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// The names in [hostenv.Host.ManagedDir].
const (
	mainFileName   = "managed-settings.json"
	dropInDirName  = "managed-settings.d"
	syncedFileName = "managed-settings.synced.json"
)

// Load reads all managed sources. A source that is invalid, or that a user other than root can write, is an error.
func Load(host *hostenv.Host, validate Validator) (*Constraints, error) {
	return loadExcept(host, validate, "")
}

func loadExcept(host *hostenv.Host, validate Validator, excludedPath string) (*Constraints, error) {
	documents, err := readPreferences(host)
	if err != nil {
		return nil, err
	}
	paths, err := listFiles(host)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if path == excludedPath {
			continue
		}
		data, err := readFile(host, path)
		if err != nil {
			return nil, err
		}
		document, err := settings.Parse(data, newSource(path))
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	constraints := &Constraints{host: host}
	for _, document := range documents {
		if err := constraints.addDocument(document, validate); err != nil {
			return nil, err
		}
	}
	return constraints, nil
}

// Check parses data as the only managed source, and validates it as [Load] would. name appears in errors.
func Check(host *hostenv.Host, validate Validator, name string, data []byte) (*settings.Document, error) {
	document, err := settings.Parse(data, newSource(name))
	if err != nil {
		return nil, err
	}
	constraints := &Constraints{host: host}
	return document, constraints.addDocument(document, validate)
}

func newSource(name string) settings.Source {
	return settings.Source{Origin: settings.FromManaged, Name: name}
}

// listDirs returns the managed directories, the parent first.
func listDirs(host *hostenv.Host) []string {
	return []string{host.ManagedDir, filepath.Join(host.ManagedDir, dropInDirName)}
}

func listFiles(host *hostenv.Host) ([]string, error) {
	var paths []string
	for _, dir := range listDirs(host) {
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			break
		}
		entries, readErr := os.ReadDir(dir)
		if err := errors.Join(readErr, checkOwnership(host, dir, fs.ModeDir)); err != nil {
			return nil, newLoadError(dir, err)
		}
		for _, entry := range entries {
			name := strings.ToLower(entry.Name())
			isDropIn := dir != host.ManagedDir && strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, ".")
			if isDropIn || name == mainFileName || name == syncedFileName {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, nil
}

// ReadStamps returns the stamps of the managed directories and their files, by path. Call it before [Load].
func ReadStamps(host *hostenv.Host) map[string]pathutil.FileStamp {
	stamps := map[string]pathutil.FileStamp{}
	for _, dir := range listDirs(host) {
		stamps[dir] = pathutil.ReadFileStamp(dir)
		if !stamps[dir].Exists() {
			break
		}
		entries, _ := os.ReadDir(dir) // Load reports the error
		for _, entry := range entries {
			if !entry.IsDir() {
				path := filepath.Join(dir, entry.Name())
				stamps[path] = pathutil.ReadFileStamp(path)
			}
		}
	}
	return stamps
}

func readFile(host *hostenv.Host, path string) ([]byte, error) {
	if err := checkOwnership(host, path, 0); err != nil {
		return nil, newLoadError(path, err)
	}
	data, err := pathutil.ReadRegularFile(path, settings.MaxFileBytes)
	if err != nil {
		return nil, newLoadError(path, err)
	}
	return data, nil
}

func newLoadError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &textutil.HintError{
		Err:  newSource(path).Errorf("%w", err),
		Hint: "managed settings must load; ask your administrator",
	}
}

// checkOwnership returns an error unless path has the type fileType and only root can write it.
func checkOwnership(host *hostenv.Host, path string, fileType fs.FileMode) error {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return err
	case info.Mode().Type() != fileType && fileType == fs.ModeDir:
		return errors.New("expected a directory, and no symlink")
	case info.Mode().Type() != fileType:
		return errors.New("expected a regular file, and no symlink")
	case !isOwnedByRoot(host, info) || info.Mode()&0o022 != 0:
		return errors.New("it must belong to root, and be writable by no one else")
	}
	return nil
}

// Fetcher downloads url. extraCAs are the managed entries that name additional certificate authorities.
type Fetcher func(url string, extraCAs []settings.Entry) ([]byte, error)

// Sync downloads the managed URL and stores the response as another source, if it is consistent with the others.
// It returns the URL. If no source names one, it removes the stored response and returns "".
func Sync(host *hostenv.Host, validate Validator, fetch Fetcher) (string, error) {
	path := filepath.Join(host.ManagedDir, syncedFileName)
	constraints, err := loadExcept(host, validate, path)
	if err != nil {
		return "", err
	}
	url := constraints.merged.Value(settings.ManagedURL).Text
	if url == "" {
		return "", os.RemoveAll(path)
	}
	data, err := fetch(url, constraints.merged.List(settings.ExtraCAs))
	if err != nil {
		return url, err
	}
	document, err := settings.Parse(data, newSource(url))
	if err != nil {
		return url, err
	}
	if !document.HasRoot() { // an empty response, or unrelated JSON, would remove the stored constraints
		return url, fmt.Errorf("%s has no %q object", url, settings.RootKey)
	}
	if err := constraints.addDocument(document, validate); err != nil {
		return url, err
	}
	return url, pathutil.WriteFileAtomically(path, data, 0o644, pathutil.ExactMode)
}
