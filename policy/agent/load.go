package agent

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	formatVersion   = 1
	profileSuffix   = ".json"
	maxProfileBytes = 1 << 20
)

//go:embed profiles
var builtInFiles embed.FS

// ListNames returns the names of the built-in profiles and of the user's.
func ListNames(host *hostenv.Host) []string {
	builtIn, _ := builtInFiles.ReadDir("profiles")
	own, _ := os.ReadDir(GetUserDir(host)) // most users have none
	var names []string
	for _, entry := range slices.Concat(builtIn, own) {
		if name, isProfile := strings.CutSuffix(entry.Name(), profileSuffix); isProfile {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// GetUserFile returns the path of the file in which the user extends or defines the profile name.
func GetUserFile(host *hostenv.Host, name string) string {
	return filepath.Join(GetUserDir(host), name+profileSuffix)
}

// Load returns the built-in profile name, extended by the user's file of that name.
// The user's lists are appended, and other values replace the built-in ones.
func Load(host *hostenv.Host, name string) (*Profile, error) {
	if names := ListNames(host); !slices.Contains(names, name) {
		return nil, &textutil.HintError{
			Err:  fmt.Errorf("there is no agent profile %q", name),
			Hint: "the profiles are " + strings.Join(names, ", ") + "; add one in " + host.Abbreviate(GetUserDir(host)),
		}
	}
	profile := &Profile{Name: name, Title: name, Program: name, Version: formatVersion}
	if data, err := builtInFiles.ReadFile("profiles/" + name + profileSuffix); err == nil {
		if err := profile.extend(data); err != nil {
			return nil, fmt.Errorf("the built-in profile %s: %w", name, err)
		}
	}
	path := GetUserFile(host, name)
	data, err := pathutil.ReadRegularFile(path, maxProfileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return profile, nil
	}
	if err != nil {
		return nil, err
	}
	if err := profile.extend(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return profile, nil
}

func (p *Profile) listLists() []*[]string {
	return []*[]string{
		&p.Args, &p.State, &p.Caches, &p.Protected, &p.Readable, &p.Exchange, &p.Hidden, &p.Hosts, &p.LocalHosts,
		&p.KeyPrefixes, &p.Endpoints, &p.PrivateEnv,
	}
}

func (p *Profile) extend(data []byte) error {
	standard, err := hujson.Standardize(textutil.DecodeText(data))
	if err != nil {
		return err
	}
	var earlier [][]string
	for _, list := range p.listLists() {
		earlier = append(earlier, *list)
		*list = nil
	}
	decoder := json.NewDecoder(bytes.NewReader(standard))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(p); err != nil {
		return err
	}
	for index, list := range p.listLists() {
		*list = slices.Concat(earlier[index], *list)
	}
	return p.validate()
}

func (p *Profile) validate() error {
	switch {
	case p.Version != formatVersion:
		return fmt.Errorf("version: expected %d, not %d", formatVersion, p.Version)
	case !IsTemplate(p.Home):
		return fmt.Errorf("home: expected a path that starts with /, ~ or a variable, not %q", p.Home)
	case p.Program == "":
		return errors.New("program: expected the name of an executable")
	}
	return nil
}

// IsBuiltIn reports whether name is that of a built-in profile. It makes no system call.
func IsBuiltIn(name string) bool {
	_, err := fs.Stat(builtInFiles, "profiles/"+name+profileSuffix)
	return err == nil
}
