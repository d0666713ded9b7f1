package managed

import (
	"errors"
	"io/fs"
	"os/user"
	"path/filepath"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/managed/mdm"
	"github.com/sluice/sluice/policy/settings"
)

// readPreferences reads what an MDM server has set for the machine, and for the current user.
func readPreferences(host *hostenv.Host) (documents []*settings.Document, err error) {
	dirs := []string{"/Library/Managed Preferences"}
	if account, err := user.Current(); err == nil {
		dirs = append(dirs, filepath.Join(dirs[0], account.Username))
	}
	for _, dir := range dirs {
		source := newSource(filepath.Join(dir, mdm.Domain+".plist"))
		data, err := readFile(host, source.Name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		data, err = mdm.ToJSON(data)
		if err != nil {
			return nil, newLoadError(source.Name, err)
		}
		document, err := settings.Parse(data, source)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}
