package git

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// fileKeys are the keys whose value is a file or directory that Git reads in ordinary use.
var fileKeys = []string{
	"core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir",
	"gpg.*.allowedsignersfile", "http.sslcainfo", "http.*.sslcainfo", "mailmap.file", "blame.ignorerevsfile",
	"diff.orderfile", "fsck.skiplist", "fetch.*.skiplist", "gpg.*.revocationfile",
}

// userConfigFile is one of the user's global configuration files, or a file that one of those includes.
type userConfigFile struct {
	path       string
	config     gitconfig.Config
	isTainted  bool
	isIncluded bool
}

func (s *State) loadUserConfig() error {
	host := s.ctx.Host
	xdgPath := host.ExpandTemplate("$CONFIG/git/config")
	globalPath := host.Abs(cmp.Or(host.Getenv("GIT_CONFIG_GLOBAL"), "~/.gitconfig"), s.ctx.Dir)
	return errors.Join(s.loadUserFile(xdgPath, 0), s.loadUserFile(globalPath, 0))
}

func (s *State) loadUserFile(path string, includeDepth int) error {
	// A missing file counts too: Git outside the sandbox would read one that a command creates.
	isTainted := !s.ctx.Taint.IsTrustedPath(path)
	s.isUserConfigTainted = s.isUserConfigTainted || isTainted
	isLoaded := slices.ContainsFunc(s.userFiles, func(file userConfigFile) bool { return file.path == path })
	resolved, isSafe := s.ctx.Taint.ResolveDiscovered(path)
	if !isSafe || !resolved.Exists || isLoaded || includeDepth > gitrepo.MaxIncludeDepth {
		return nil
	}
	config, err := s.loadConfig(path)
	if err != nil {
		return err
	}
	file := userConfigFile{path: path, config: config, isTainted: isTainted, isIncluded: includeDepth > 0}
	s.userFiles = append(s.userFiles, file)
	s.userConfig = append(s.userConfig, config...)
	for _, entry := range config {
		if isInclude(entry) {
			err = errors.Join(err, s.loadUserFile(s.ctx.Host.Abs(entry.Value, filepath.Dir(path)), includeDepth+1))
		}
	}
	return err
}

// GrantUserConfig makes the user's configuration readable, without its tokens. It must follow [State.AddCredentials].
func (s *State) GrantUserConfig() {
	host := s.ctx.Host
	source := settings.Source{Origin: settings.FromGit}
	s.ctx.GrantReadOnly(host.ExpandTemplate("$CONFIG/git/ignore"), source)
	s.ctx.GrantReadOnly(host.ExpandTemplate("$CONFIG/git/attributes"), source)
	if !host.HasMounts() {
		s.redirectUserConfig()
	}
	for _, file := range s.userFiles {
		if host.HasMounts() {
			// A file without a token is copied too, because a comment can contain one.
			s.ctx.GrantContent(file.path, s.MaskUserConfig(file.config).String(), source)
		}
		if file.isTainted {
			continue // a command that could write this file must not select what later commands can read
		}
		for _, entry := range file.config {
			if isFileReference(entry) {
				s.ctx.GrantReadOnly(s.expandPath(entry.Value, ""), source)
			}
		}
	}
}

// isFileReference reports whether the value of entry is the absolute path of a non-secret file that Git reads.
func isFileReference(entry gitconfig.Entry) bool {
	path, _ := gitconfig.ParsePath(entry.Value)
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") {
		return false
	}
	isPublicKey := entry.Key() == "user.signingkey" && strings.HasSuffix(entry.Value, ".pub")
	return isPublicKey || slices.Contains(fileKeys, entry.Pattern())
}

// redirectUserConfig sets GIT_CONFIG_GLOBAL to masked copies of the user's files, on a system without mounts.
// The copies include each other as the originals do.
func (s *State) redirectUserConfig() {
	var globalConfig gitconfig.Config
	for _, file := range s.userFiles {
		config := s.MaskUserConfig(file.config)
		for index, entry := range config {
			if isInclude(entry) {
				config[index].Value = formatCopyName(s.ctx.Host.Abs(entry.Value, filepath.Dir(file.path)))
			}
		}
		name := formatCopyName(file.path)
		s.ctx.AddGeneratedFile(name, config.String())
		if !file.isIncluded {
			globalConfig = append(globalConfig, gitconfig.Entry{Section: "include", Name: "path", Value: name})
		}
	}
	s.ctx.Env.Set("GIT_CONFIG_GLOBAL", s.ctx.AddGeneratedFile("gitconfig", globalConfig.String()))
}

func formatCopyName(path string) string { return "git-" + textutil.Digest([]byte(path))[:12] }

// ReadUserCAs returns, as PEM, the certificates in the files that the user's http.sslCAInfo entries name.
func (s *State) ReadUserCAs() []byte {
	var certificates [][]byte
	for _, entry := range s.userConfig {
		if entry.Section == "http" && entry.Name == "sslcainfo" {
			content := s.ctx.Taint.ReadConfig(s.expandPath(entry.Value, pathutil.Separator))
			certificates = append(certificates, cabundle.DecodePEM(content)...)
		}
	}
	return cabundle.EncodePEM(certificates...)
}
