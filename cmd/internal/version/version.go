// Package version is the one source of the version that the programs report and the packages carry.
package version

import (
	"runtime/debug"
)

// Number is the semantic version of this source tree.
const Number = "0.2.0-dev"

const abbreviatedCommitLength = 12

// String returns Number, followed by the commit as build metadata if the build recorded one:
// "0.2.0-dev+0123456789ab", with ".dirty" appended if the work tree had uncommitted changes.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return Number
	}
	return formatVersion(info.Settings)
}

func formatVersion(buildSettings []debug.BuildSetting) string {
	commit := ""
	suffix := ""
	for _, setting := range buildSettings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value[:min(len(setting.Value), abbreviatedCommitLength)]
		}
		if setting.Key == "vcs.modified" && setting.Value == "true" {
			suffix = ".dirty"
		}
	}
	if commit == "" {
		return Number
	}
	return Number + "+" + commit + suffix
}
