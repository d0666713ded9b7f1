package redact

import (
	"fmt"
	"strings"
)

// Format is a file syntax, with the rule that finds the registry for each of its tokens.
type Format int

// The formats.
const (
	JSON Format = iota
	TOML
	YAML
	XML
	Properties
	// KeyValue is one NAME=VALUE on each line, as in Go's env file and ccache.conf.
	KeyValue
	GitConfig
	Netrc
	Npmrc
	PipConfig
	Yarnrc
	YarnBerryConfig
	PnpmConfig
	Bunfig
	CargoConfig
	UvCredentials
	MavenSettings
)

type formatDefinition struct {
	syntaxName  string
	parse       func(text string) (*Document, *SyntaxError)
	findBinding bindingRule // nil if only the credentials in URLs are bound
}

var formats = [...]formatDefinition{
	JSON:            {"JSON", parseJSON, nil},
	TOML:            {"TOML", parseTOML, nil},
	YAML:            {"YAML", parseYAML, nil},
	XML:             {"XML", parseXML, nil},
	Properties:      {"Java properties", parseProperties, nil},
	KeyValue:        {"NAME=VALUE", parseKeyValue, nil},
	GitConfig:       {"Git configuration", parseGitConfig, nil},
	Netrc:           {"netrc", parseNetrc, findNetrcBinding},
	Npmrc:           {"npmrc", parseNpmrc, findNpmBinding},
	PipConfig:       {"INI", parsePipConfig, nil},
	Yarnrc:          {"yarnrc", parseYarnrc, findNpmBinding},
	YarnBerryConfig: {"YAML", parseYAML, findYarnBerryBinding},
	PnpmConfig:      {"YAML", parseYAML, findPnpmBinding},
	Bunfig:          {"TOML", parseTOML, findBunBinding},
	CargoConfig:     {"TOML", parseTOML, findCargoBinding},
	UvCredentials:   {"TOML", parseTOML, findUvBinding},
	MavenSettings:   {"XML", parseXML, findMavenBinding},
}

// SyntaxError reports a file that does not parse. It omits the parser's own message, which can quote a secret.
type SyntaxError struct {
	Format Format
	// Line starts at 1. It is 0 if the parser gives no position.
	Line int
}

func (e *SyntaxError) Error() string {
	message := "invalid " + formats[e.Format].syntaxName + " syntax"
	if e.Line == 0 {
		return message
	}
	return fmt.Sprintf("%s at line %d", message, e.Line)
}

func newSyntaxErrorAt(text string, offset int) *SyntaxError {
	return &SyntaxError{Line: 1 + strings.Count(text[:min(offset, len(text))], "\n")}
}

// Parse reads text, which has no byte order mark. An error is a [*SyntaxError].
func Parse(format Format, text string) (*Document, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	// UTF-16 without a byte order mark would parse as lines in which no key is recognized.
	nulOffset := strings.IndexByte(text, 0)
	if nulOffset >= 0 {
		err := newSyntaxErrorAt(text, nulOffset)
		err.Format = format
		return nil, err
	}
	document, err := formats[format].parse(text)
	if err != nil {
		err.Format = format
		return nil, err
	}
	document.findBinding = formats[format].findBinding
	return document, nil
}
