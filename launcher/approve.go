package launcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

// Answer is the user's answer to a request for approval. The zero value denies.
type Answer int

// The answers.
const (
	No Answer = iota
	Once
	ForSession
	// Always also saves the rule in the user's settings. For a bypass it is like ForSession.
	Always
)

const (
	// denialCacheTTL is how long No is cached, so that a program's retries do not prompt repeatedly.
	denialCacheTTL = 30 * time.Second
	// maxCachedAnswers bounds the cache. The user is asked again about an evicted destination.
	maxCachedAnswers = 4096
)

// approvalCache stores the answers about connections. Each applies to one host and port, even if its fix is wider.
type approvalCache struct {
	promptMu sync.Mutex // allows one prompt at a time

	mu      sync.Mutex
	answers map[approvalKey]cachedAnswer
}

type approvalKey struct{ destination, fix string }

type cachedAnswer struct {
	answer     Answer
	answeredAt time.Time
}

func (a cachedAnswer) isExpired(now time.Time) bool {
	return a.answer == No && now.Sub(a.answeredAt) >= denialCacheTTL
}

func (c *approvalCache) lookupAnswer(key approvalKey, now time.Time) (Answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, found := c.answers[key]
	if !found || cached.isExpired(now) {
		return No, false
	}
	return cached.answer, true
}

func (c *approvalCache) storeAnswer(key approvalKey, answer Answer, now time.Time) {
	if answer == Once {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil {
		c.answers = map[approvalKey]cachedAnswer{}
	}
	if len(c.answers) >= maxCachedAnswers {
		c.evictAnswer()
	}
	c.answers[key] = cachedAnswer{answer, now}
}

// evictAnswer removes the oldest denial or, if there is none, the oldest approval. The caller holds c.mu.
func (c *approvalCache) evictAnswer() {
	keys := slices.Collect(maps.Keys(c.answers))
	delete(c.answers, slices.MinFunc(keys, func(a, b approvalKey) int {
		first := c.answers[a]
		second := c.answers[b]
		denialsFirst := cmp.Compare(min(first.answer, Once), min(second.answer, Once))
		return cmp.Or(denialsFirst, first.answeredAt.Compare(second.answeredAt))
	}))
}

// requestApproval returns the cached answer about denial, or prompts for one.
func (s *Session) requestApproval(ctx context.Context, denial Event) Answer {
	key := approvalKey{denial.Destination.String(), denial.Fix.String()}
	if answer, found := s.approvals.lookupAnswer(key, time.Now()); found {
		return answer
	}
	s.approvals.promptMu.Lock()
	defer s.approvals.promptMu.Unlock()
	if answer, found := s.approvals.lookupAnswer(key, time.Now()); found || ctx.Err() != nil {
		return answer
	}
	answer := s.config.ApproveConnection(ctx, denial)
	if answer == Always {
		s.saveApproval(denial)
	}
	s.approvals.storeAnswer(key, answer, time.Now())
	return answer
}

func (s *Session) saveApproval(denial Event) {
	loaded := s.reloader.getLoaded()
	scope, err := loaded.SaveScope(denial.Verdict)
	if err == nil {
		err = loaded.Edit(scope, denial.Fix.Edits()...)
	}
	if err != nil {
		const format = "%s is allowed for this session only, since the rule cannot be saved: %v"
		s.recorder.sendNotice(fmt.Sprintf(format, denial.Destination, err))
	}
}

// approveConnection prompts about the last of one connection's denials.
// If the user approves, it returns the rules with the fixes of all of them; otherwise nil.
func (s *Session) approveConnection(ctx context.Context, source eventSource, denials []proxy.Event) *netrule.RuleSet {
	latest := s.recorder.labelEvent(event.FromProxy(denials[len(denials)-1]), source)
	if s.requestApproval(ctx, latest) == No {
		return nil
	}
	var fix settings.Fix
	for _, denial := range denials {
		fix = append(fix, denial.Fix...)
	}
	rules, err := s.reloader.getRulesWith(fix)
	s.recorder.reportError(err)
	return rules
}

// Grant adds to the session's rules, as flags would. It saves nothing, and the managed settings still apply.
func (s *Session) Grant(fix settings.Fix) error { return s.reloader.applyFix(fix) }
