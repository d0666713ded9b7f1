package git

import (
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// pointerMarkerKind is the kind of the state markers that record the target of a trusted pointer file.
const pointerMarkerKind = "git-pointer"

// dependency is a directory outside the project without which Git cannot use the repository.
type dependency struct {
	// file is the .git or alternates file that refers to directory.
	file      string
	directory string
	// flag is the command-line flag that grants the access that Git needs.
	flag string
}

func (s *State) newPointerMarker(file, target string) hostenv.Marker {
	return s.ctx.Host.Marker(pointerMarkerKind, file+"\x00"+target, 0)
}

// trustPointer reports whether no sandboxed command could have made file refer to target. That is the case
// if file was never writable, or if a run recorded the same target before file first became writable.
// The caller must have read file already, so that a concurrent run cannot write it after this check.
func (s *State) trustPointer(file, target string) bool {
	marker := s.newPointerMarker(file, target)
	for path := range pathutil.Ancestors(file) {
		if s.ctx.Host.WritableMarker(path).IsSet() {
			return marker.IsSet()
		}
	}
	s.pointerMarkers = append(s.pointerMarkers, marker)
	return true
}

// ListPointerMarkers returns the state markers that keep the trusted pointer files trusted in later runs.
// They must be set before the markers of the writable grants, which a concurrent launch checks first.
func (s *State) ListPointerMarkers() []hostenv.Marker { return s.pointerMarkers }

// warnAboutMissingDependencies names the flag that grants each dependency that Git cannot read in the sandbox.
func (s *State) warnAboutMissingDependencies() {
	if !s.ctx.Interactive && !s.ctx.CallsProgram("git") {
		return
	}
	for _, required := range s.dependencies {
		directory := required.directory
		if s.ctx.Paths.HostPath(directory) == directory && s.ctx.Paths.Level(directory) != pathrule.Denied {
			continue
		}
		s.ctx.AddWarning("%s refers to a directory that is not granted; if you trust that file, run with %s %s",
			required.file, required.flag, textutil.QuoteWords(directory))
	}
}
