package discovery

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathutil"
)

// cleanConfigTTL bounds the number of markers, since each build of sluice has its own.
const cleanConfigTTL = 30 * 24 * time.Hour

// getExecutableStamp identifies this build, and so its rules for recognizing secrets. It is "" if that is unknown.
var getExecutableStamp = sync.OnceValue(func() string {
	path, err := os.Executable()
	if err != nil {
		return ""
	}
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())
})

// newCleanConfigMarker returns the marker which records that the current content of the file at path has no secret.
// With it, later launches skip parsing system files, which rarely change. On an error it is the zero value.
func (t *Tools) newCleanConfigMarker(path string, format redact.Format) hostenv.Marker {
	content, err := pathutil.ReadRegularFile(path, maxConfigBytes)
	if err != nil || getExecutableStamp() == "" {
		return hostenv.Marker{}
	}
	subject := fmt.Sprintf("%s\x00%v\x00%s", getExecutableStamp(), format, content)
	return t.ctx.Host.Marker("clean-configs", subject, cleanConfigTTL)
}

// recordIfClean adds marker to the markers to set if the file at path has no secret in any environment.
func (t *Tools) recordIfClean(marker hostenv.Marker, path string, format redact.Format) {
	document := t.parseConfig(path, format) // Redact modifies a document, so the caller's cannot be used
	if document == nil {
		return
	}
	readsEnvironment := false
	redacted := document.Redact(redact.Options{
		Bind:    func(string, string) string { return "" },
		Trusted: trustedConfigs{document},
		Getenv: func(string) string {
			readsEnvironment = true
			return ""
		},
	})
	isUnchanged := t.newCleanConfigMarker(path, format) == marker // since it was parsed
	if !redacted.HasSecrets && !readsEnvironment && isUnchanged {
		t.cleanConfigMarkers = append(t.cleanConfigMarkers, marker)
	}
}

// CleanConfigMarkers returns the markers to set when the command starts, for the files that have no secret.
func (t *Tools) CleanConfigMarkers() []hostenv.Marker { return t.cleanConfigMarkers }
