package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// settingsFile is the version of a settings file that applies.
type settingsFile struct {
	source  settings.Source
	data    []byte // nil if the file does not exist
	trusted bool
	history fileHistory
}

// fileReader returns the version of a settings file that a load applies.
type fileReader func(settings.Source) (settingsFile, error)

// hostNetworkReader returns the host's network configuration.
type hostNetworkReader func() (netrule.HostNetwork, error)

func (p *Policy) loadFromDisk(readHostNetwork hostNetworkReader) (*Policy, error) {
	if err := p.load(p.readFile, readHostNetwork); err != nil {
		return nil, err
	}
	return p, nil
}

// load fills in a policy from [Locate] or [Policy.newUnloaded].
func (p *Policy) load(readFile fileReader, readHostNetwork hostNetworkReader) error {
	p.readStamps()
	var err error
	p.constraints, err = loadConstraints(p.Host)
	if err != nil {
		return err
	}
	for _, origin := range settings.Origins {
		if err := p.loadOrigin(origin, readFile); err != nil {
			return err
		}
	}
	if err := p.applyUntrustedLimits(); err != nil {
		return err
	}
	p.values, err = parseValues(p.Host, &p.Settings)
	if err != nil {
		return err
	}
	p.PublishedPorts = p.values.ports
	p.extraCAs = sync.OnceValues(p.readExtraCAs)
	hostNetwork, err := readHostNetwork()
	if err != nil {
		return err
	}
	p.Network, err = p.compileNetworkRules(hostNetwork)
	return err
}

// loadOrigin applies the settings of one origin on top of those that are already loaded.
func (p *Policy) loadOrigin(origin settings.Origin, readFile fileReader) error {
	for _, source := range p.listFileSources(origin) {
		file, err := readFile(source)
		if err != nil {
			return err
		}
		p.files = append(p.files, file)
		if err := p.addFile(file); err != nil {
			return err
		}
		if err := errors.Join(p.addLaterRestrictions(file), p.addPinnedRestrictions(file)); err != nil {
			return err
		}
	}
	if origin == settings.FromFlag {
		p.Settings.Add(p.options.listEntries()...)
	}
	if origin == settings.FromAgent {
		return p.loadAgent()
	}
	if origin == settings.FromManaged {
		p.applyConstraints()
	}
	return nil
}

// listFileSources returns the settings files of one origin, by increasing precedence.
func (p *Policy) listFileSources(origin settings.Origin) []settings.Source {
	var sources []settings.Source
	switch {
	case origin == settings.FromUser:
		sources = append(sources, p.Source(UserScope))
	case origin == settings.FromProject:
		for _, root := range p.Project.enclosing {
			sources = append(sources, settings.Source{Origin: origin, Name: filepath.Join(root, ProjectFile)})
		}
		sources = append(sources, p.Source(ProjectScope))
	case origin == settings.FromFile && p.options.SettingsFile != "":
		sources = append(sources, settings.Source{Origin: origin, Name: p.Host.Abs(p.options.SettingsFile, p.Host.Dir)})
	}
	return sources
}

// readStamps must run before any file is read, so that [Policy.IsStale] detects an edit during the load.
func (p *Policy) readStamps() {
	p.stamps = managed.ReadStamps(p.Host)
	p.stamps[p.trustRecordPath()] = pathutil.ReadFileStamp(p.trustRecordPath())
	for _, origin := range settings.Origins {
		for _, source := range p.listFileSources(origin) {
			p.stamps[source.Name] = pathutil.ReadFileStamp(source.Name)
		}
	}
}

func readSettings(source settings.Source) ([]byte, error) {
	if source.Origin == settings.FromProject {
		// With a symlink, a sandboxed command could have any file quoted in an error message.
		if info, err := os.Lstat(source.Name); err == nil && !info.Mode().IsRegular() {
			return nil, source.Errorf("expected a regular file, not a symlink or a directory")
		}
	}
	data, err := pathutil.ReadRegularFile(source.Name, settings.MaxFileBytes)
	if err != nil {
		return nil, source.Errorf("%w", errors.Unwrap(err))
	}
	return data, nil
}

// readFile reads the current version of a settings file. Only the file of --settings must exist.
func (p *Policy) readFile(source settings.Source) (settingsFile, error) {
	data, err := readSettings(source)
	if errors.Is(err, fs.ErrNotExist) && source.Origin != settings.FromFile {
		err = nil
	}
	trusted := source.Origin != settings.FromProject
	if data != nil && source == p.Source(ProjectScope) { // the file of an enclosing work tree is never trusted
		trusted = p.Host.IsTrusted(p.Project.Root, data)
	}
	history := fileHistory{observed: data, trustRecord: p.stamps[p.trustRecordPath()]}
	return settingsFile{source: source, data: data, trusted: trusted, history: history}, err
}

// addFile adds the entries of file that its trust permits.
func (p *Policy) addFile(file settingsFile) error {
	if file.data == nil {
		return nil
	}
	document, err := settings.Parse(file.data, file.source)
	if err != nil {
		return err
	}
	p.Notes = append(p.Notes, document.Notes...)
	switch {
	case !file.trusted:
		p.addUntrusted(document)
	case file.history.grantsRevoked:
		p.Untrusted = true
		p.addWithoutGrants(document.Entries)
	default:
		p.Project.Trusted = p.Project.Trusted || file.source.Origin == settings.FromProject
		p.Settings.Add(document.Entries...)
	}
	return nil
}
