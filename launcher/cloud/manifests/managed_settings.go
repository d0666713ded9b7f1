package manifests

import (
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// ReadManagedSettings returns the file at path. It fails if a pod would reject the file, or enforce less than it says.
func ReadManagedSettings(host *hostenv.Host, path string) (*settings.Document, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	document, err := policy.CheckManaged(host, path, data)
	switch {
	case err != nil:
		return nil, err
	case !document.HasRoot():
		return nil, fmt.Errorf("%s has no %q object", path, settings.RootKey)
	case !utf8.Valid(document.Text):
		return nil, fmt.Errorf("%s is not UTF-8, which a ConfigMap requires", path)
	case document.Has(settings.ManagedURL):
		return nil, &textutil.HintError{
			Err:  fmt.Errorf("%s sets %s, which a pod does not fetch", path, settings.ManagedURL),
			Hint: "put the settings from that URL in the file",
		}
	}
	return document, nil
}
