//go:build unix

package hardlink

import (
	"fmt"
	"io"
	"sync/atomic"

	statusline "github.com/sluice/sluice/fsguard/internal/progress"
)

// progress counts work, and shows it on one terminal line. The zero value only counts.
type progress struct {
	scannedCount atomic.Int64
	copiedCount  atomic.Int64
	totalCount   atomic.Int64
	isWaiting    atomic.Bool
}

func (p *progress) addScanned(count int) {
	p.scannedCount.Add(int64(count))
}

func (p *progress) addCopied() {
	p.copiedCount.Add(1)
}

func (p *progress) formatStatus() string {
	copiedCount := p.copiedCount.Load()
	totalCount := p.totalCount.Load()
	switch {
	case p.isWaiting.Load():
		return "waiting for another run to copy hard-linked files"
	case copiedCount < totalCount:
		return fmt.Sprintf("copying hard-linked files: %d of %d", copiedCount, totalCount)
	}
	return fmt.Sprintf("checking for hard links: %d entries", p.scannedCount.Load())
}

// show writes the status to terminal. The returned function stops that and erases the line.
func (p *progress) show(terminal io.Writer) (stop func()) {
	return statusline.Show(terminal, p.formatStatus)
}
