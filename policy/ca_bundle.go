package policy

import (
	"crypto/x509"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// listCAFiles returns the files of CA certificates that the settings and the host's variables add to the system's.
func (p *Policy) listCAFiles() []settings.Entry {
	files := slices.Clone(p.values.caFiles)
	for _, name := range cabundle.Variables {
		path := p.Host.Getenv(name)
		if !filepath.IsAbs(path) || pathutil.Resolve(path).Path == cabundle.FindSystemBundle() {
			continue
		}
		if !slices.ContainsFunc(files, func(file settings.Entry) bool { return file.Text == path }) {
			source := settings.Source{Origin: settings.FromEnvironment, Name: name}
			files = append(files, settings.Entry{Text: path, Source: source})
		}
	}
	return files
}

// ExtraCAs returns, as PEM, the CAs that are trusted in addition to the system's. The files are read once.
func (p *Policy) ExtraCAs() ([]byte, error) {
	if p.extraCAs != nil {
		return p.extraCAs()
	}
	return p.readExtraCAs()
}

// readExtraCAs fails for an invalid file in the settings, and ignores one that only a variable names.
func (p *Policy) readExtraCAs() ([]byte, error) {
	var extraPEM []byte
	for _, file := range p.listCAFiles() {
		certificates, err := cabundle.ReadFile(file.Text)
		if err != nil && file.Key == settings.ExtraCAs {
			return nil, file.Source.Errorf("%s: %w", file.Key.ShortName(), err)
		}
		extraPEM = append(extraPEM, certificates...)
	}
	return extraPEM, nil
}

// Roots returns the system's root CAs together with those in extraPEM.
// If extraPEM is nil it returns nil, for which crypto/tls uses the system's root CAs.
func Roots(extraPEM []byte) *x509.CertPool { return cabundle.NewPool(extraPEM) }
