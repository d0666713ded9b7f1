package filesync

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/docker/go-units"
)

const (
	progressInterval = 500 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// progressMeter shows on a terminal how much has passed through a stream.
type progressMeter struct {
	stream io.ReadWriter
	// terminal may be nil.
	terminal io.Writer

	mu             sync.Mutex
	byteCount      int64
	lastReportTime time.Time
	hasReport      bool
}

func (m *progressMeter) Read(buffer []byte) (int, error) {
	byteCount, err := m.stream.Read(buffer)
	m.addBytes(byteCount)
	return byteCount, err
}

func (m *progressMeter) Write(data []byte) (int, error) {
	byteCount, err := m.stream.Write(data)
	m.addBytes(byteCount)
	return byteCount, err
}

func (m *progressMeter) addBytes(byteCount int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byteCount += int64(byteCount)
	if m.terminal != nil && time.Since(m.lastReportTime) >= progressInterval {
		fmt.Fprintf(m.terminal, "%ssluice: transferred %s", eraseLine, units.BytesSize(float64(m.byteCount)))
		m.lastReportTime = time.Now()
		m.hasReport = true
	}
}

// clearReport also prevents later reports.
func (m *progressMeter) clearReport() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hasReport && m.terminal != nil {
		fmt.Fprint(m.terminal, eraseLine)
	}
	m.terminal = nil
}
