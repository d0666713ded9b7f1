package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/sluice/sluice/policy/textutil"
)

// NoLimit is the text of a resource limit that is off. It overrides a limit from a source of lower precedence.
const NoLimit = "none"

const (
	// minMemoryLimit rejects a size whose unit was omitted, as in --memory 512.
	minMemoryLimit = units.MiB
	maxMemoryLimit = units.PiB
)

// IsLimit reports whether the syntax is that of a resource limit, which a file has as a number or a string.
func (s Syntax) IsLimit() bool { return s == SyntaxSize || s == SyntaxCount }

// ParseLimit returns the value of a resource limit: bytes or a count. It returns 0 for [NoLimit] and for the default.
func (e Entry) ParseLimit() (int64, error) {
	text := textutil.TrimInvisible(e.Text)
	if e.Source.Origin == FromDefault || strings.EqualFold(text, NoLimit) {
		return 0, nil
	}
	if info, _ := e.Key.Info(); info.Syntax == SyntaxCount {
		count, err := strconv.ParseInt(text, 10, 32)
		if err != nil || count < 1 {
			return 0, fmt.Errorf("expected a positive integer or %q, not %q", NoLimit, e.Text)
		}
		return count, nil
	}
	size, err := units.RAMInBytes(text)
	if err != nil || size < minMemoryLimit || size > maxMemoryLimit {
		return 0, fmt.Errorf("expected a size from 1M to 1P, such as 512M or 1.5GiB, or %q, not %q", NoLimit, e.Text)
	}
	return size, nil
}

// IsLowerLimit reports whether the resource limit e allows less than other. An invalid entry counts as no limit.
func (e Entry) IsLowerLimit(other Entry) bool { return e.getUpperBound() < other.getUpperBound() }

func (e Entry) getUpperBound() int64 {
	limit, _ := e.ParseLimit() // policy.Load reports the error
	if limit == 0 {
		return math.MaxInt64
	}
	return limit
}

// LowerLimit adds each entry that is lower than the effective value of its resource limit.
func (s *Settings) LowerLimit(entries ...Entry) {
	for _, entry := range entries {
		if entry.IsLowerLimit(s.Value(entry.Key)) {
			s.Add(entry)
		}
	}
}
