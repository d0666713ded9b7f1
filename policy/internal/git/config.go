package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// loadConfig parses the configuration file at path. A missing file is empty.
func (s *State) loadConfig(path string) (gitconfig.Config, error) {
	text, err := s.readConfigText(path)
	if errors.Is(err, fs.ErrNotExist) || s.ctx.Resolve(path).Path == os.DevNull {
		return nil, nil
	}
	var config gitconfig.Config
	if err == nil {
		config, err = gitconfig.Parse(text)
	}
	if err != nil {
		return nil, &textutil.HintError{
			Err:  fmt.Errorf("cannot protect the Git configuration %s: %w", path, err),
			Hint: "correct the file; git config --list --file " + textutil.QuoteWords(path) + " shows how Git reads it",
		}
	}
	return config, nil
}

// readConfigText reads a file once, so that its tokens are masked in the same text that was parsed.
func (s *State) readConfigText(path string) ([]byte, error) {
	text, isCached := s.configTexts[path]
	if isCached {
		return text, nil
	}
	text, err := pathutil.ReadRegularFile(path, gitrepo.MaxConfigBytes)
	if err == nil {
		s.configTexts[path] = text
	}
	return text, err
}

// mergeConfigs returns the user's entries followed by the repository's.
func (s *State) mergeConfigs() gitconfig.Config {
	if s.repository == nil {
		return s.userConfig
	}
	return slices.Concat(s.userConfig, s.repository.config)
}

// expandPath makes a configuration value of type "pathname" absolute.
func (s *State) expandPath(value, base string) string {
	path, _ := gitconfig.ParsePath(value)
	return s.ctx.Host.Abs(path, base)
}

// isMissingOptionalPath reports whether Git ignores value, because it names an optional path that does not exist.
func (s *State) isMissingOptionalPath(value string) bool {
	_, isOptional := gitconfig.ParsePath(value)
	return isOptional && !s.ctx.Resolve(s.expandPath(value, s.ctx.ProjectRoot)).Exists
}

// listHooksPaths returns every directory that a core.hooksPath entry of config can select. Git before 2.52 reads
// the prefix ":(optional)" as a part of the path, so such a value has two results.
func listHooksPaths(config gitconfig.Config) []string {
	var paths []string
	for _, entry := range config {
		if entry.Key() != "core.hookspath" || entry.Value == "" {
			continue
		}
		paths = append(paths, entry.Value)
		if path, isOptional := gitconfig.ParsePath(entry.Value); isOptional {
			paths = append(paths, path)
		}
	}
	return paths
}

// isInclude reports whether entry includes a file. Its value is no "pathname": Git reads ":(optional)" literally.
func isInclude(entry gitconfig.Entry) bool {
	return entry.Name == "path" && (entry.Section == "include" || entry.Section == "includeif") && entry.Value != ""
}

// SetConfig sets key for Git in the sandbox, through GIT_CONFIG_COUNT and its related variables.
// Only the first call for a key has an effect.
func (s *State) SetConfig(key string, values ...string) {
	const countVariable = "GIT_CONFIG_COUNT"
	if slices.Contains(s.overriddenKeys, key) {
		return
	}
	s.overriddenKeys = append(s.overriddenKeys, key)
	// An unset count is 0.
	count, _ := strconv.Atoi(cmp.Or(s.ctx.Env.Get(countVariable), s.ctx.Host.Getenv(countVariable)))
	for _, value := range values {
		s.ctx.Env.Set(fmt.Sprint("GIT_CONFIG_KEY_", count), key)
		s.ctx.Env.Set(fmt.Sprint("GIT_CONFIG_VALUE_", count), value)
		count++
	}
	s.ctx.Env.Set(countVariable, strconv.Itoa(count))
}

// SetDefaultConfig is [State.SetConfig], unless the user's or the repository's configuration has key.
func (s *State) SetDefaultConfig(key, value string) {
	if s.mergeConfigs().Get(strings.ToLower(key)) == "" {
		s.SetConfig(key, value)
	}
}
