package netrule

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// maxSuggestionBytes bounds the rule that a fix suggests.
const maxSuggestionBytes = 1024

func admitsAllRequests(rule *hostRule) bool { return rule.requests == nil }

func namesHostOfRequests(rule *hostRule) bool {
	return rule.requests != nil && (rule.Name != "" || rule.Prefix.IsValid())
}

// HasRequestRules reports whether there is any allow or block rule for requests.
func (r *RuleSet) HasRequestRules() bool { return r.firstRequestRule != nil }

// FiltersRequests reports whether dst is under a request rule. Only HTTP requests that pass
// [RuleSet.DecideRequest] may then be sent to it.
func (r *RuleSet) FiltersRequests(dst Destination) bool {
	if !r.HasRequestRules() {
		return false
	}
	dst.Addr = canonicalizeAddr(dst.Addr)
	return r.blockedRequests.match(dst) != nil || len(r.listFilteringAllowlists(dst)) > 0
}

// listFilteringAllowlists returns the allowlists that admit only some requests to dst, the user's last.
func (r *RuleSet) listFilteringAllowlists(dst Destination) []*hostList {
	// As with allowedHosts, "*" does not apply to what allowedLocalHosts grants, or to loopback.
	isApplicable := func(rule *hostRule) bool { return rule.requests != nil }
	class := r.classifyName(dst.Name)
	if dst.Addr.IsValid() {
		class = r.Classify(dst)
	}
	if class == ClassLoopback || (class != ClassInternet && r.localHosts.match(dst) != nil) {
		isApplicable = namesHostOfRequests
	}
	var lists []*hostList
	for _, list := range r.requestAllowlists {
		if list.findRule(dst, isApplicable) != nil && list.findRule(dst, admitsAllRequests) == nil {
			lists = append(lists, list)
		}
	}
	return lists
}

// DecideRequest returns the verdict on request to dst, which [RuleSet.Decide] has allowed and which is under
// a request rule.
func (r *RuleSet) DecideRequest(dst Destination, request Request) settings.Verdict {
	dst.Addr = canonicalizeAddr(dst.Addr)
	path, err := parseRequestPath(request.Path)
	if err := cmp.Or(err, request.checkUnambiguous()); err != nil {
		return settings.Verdict{Reason: err.Error(), Source: settings.Source{Origin: settings.FromDefault}}
	}
	if entry := r.findBlockingRule(dst, &request, path); entry != nil {
		verdict := settings.Verdict{Reason: "blockedRequests has " + entry.Text, Source: entry.Source}
		if entry.Source.Origin != settings.FromManaged {
			verdict.Fix = settings.Fix{settings.NewRemoval(*entry)}
		}
		return verdict
	}
	lists := r.listFilteringAllowlists(dst)
	if request.isUpgrade() && len(lists) == 0 {
		lists = []*hostList{r.allowedHosts} // a WebSocket would carry what the block rules deny
	}
	verdict := settings.Verdict{
		Allowed: true,
		Reason:  "not in blockedRequests",
		Source:  settings.Source{Origin: settings.FromDefault},
	}
	methods := request.listAllowingMethods()
	for _, list := range lists {
		entry := list.matchRequest(dst, methods, path.normalized)
		if entry == nil || !list.admitsLiteralPath(dst, methods, path) {
			return r.denyUnlistedRequest(list, dst, &request, path)
		}
		verdict.Reason = "allowedRequests has " + entry.Text
		verdict.Source = entry.Source
	}
	return verdict
}

// matchRequest returns a request rule for dst that matches segments and any of methods, or nil.
func (l *hostList) matchRequest(dst Destination, methods, segments []string) (entry *settings.Entry) {
	l.findRule(dst, func(rule *hostRule) bool {
		if rule.requests != nil {
			entry = rule.requests.match(methods, segments)
		}
		return entry != nil
	})
	return entry
}

// admitsLiteralPath reports whether path also matches on a server that does not normalize it.
func (l *hostList) admitsLiteralPath(dst Destination, methods []string, path requestPath) bool {
	if slices.Equal(path.literal, path.normalized) {
		return true
	}
	return l.matchRequest(dst, methods, path.splitLiteral()) != nil
}

func (r *RuleSet) findBlockingRule(dst Destination, request *Request, path requestPath) *settings.Entry {
	if len(r.blockedRequests.rules) == 0 {
		return nil
	}
	methods := request.listBlockingMethods()
	for _, segments := range [...][]string{path.normalized, path.literal} {
		var folded []string
		for _, segment := range segments {
			if segment != "" { // "*" matches no slash, and a literal segment can have an encoded one
				folded = append(folded, strings.ReplaceAll(strings.ToLower(segment), "/", "%2f"))
			}
		}
		if entry := r.blockedRequests.matchRequest(dst, methods, folded); entry != nil {
			return entry
		}
	}
	return nil
}

func (r *RuleSet) denyUnlistedRequest(
	list *hostList,
	dst Destination,
	request *Request,
	path requestPath,
) settings.Verdict {
	rule := cmp.Or(list.findRule(dst, func(rule *hostRule) bool { return rule.requests != nil }), r.firstRequestRule)
	verdict := settings.Verdict{Reason: "not in allowedRequests", Source: rule.Source}
	if request.isUpgrade() {
		verdict.Reason = "no rule in allowedRequests allows an upgrade"
	}
	suggestion := suggestRequestRule(dst, request)
	switch {
	case len(suggestion) > maxSuggestionBytes || !allowsRequest(suggestion, request, path):
	case list == r.allowedHosts:
		verdict.Fix = settings.Fix{{Key: settings.AllowedRequests, Value: suggestion}}
	case rule.Source.Origin == settings.FromProject:
		verdict.Alternative = "add " + textutil.QuoteWords(suggestion) + " to allowedRequests in " + rule.Source.Name
	}
	return verdict
}

// allowsRequest reports whether the rule text is valid and matches request, which an unusual method or path prevents.
func allowsRequest(text string, request *Request, path requestPath) bool {
	_, pattern, err := parseRequestRule(textutil.TrimInvisible(text))
	if err != nil {
		return false
	}
	var tree requestTree
	tree.addRule(pattern, new(settings.Entry), allowlist)
	methods := request.listAllowingMethods()
	return tree.match(methods, path.normalized) != nil && tree.match(methods, path.splitLiteral()) != nil
}

// suggestRequestRule returns the narrowest rule that allows request or, for Git, the whole fetch or push.
func suggestRequestRule(dst Destination, request *Request) string {
	methods := request.listAllowingMethods()[0]
	path := cmp.Or(strings.ReplaceAll(request.Path, "*", "%2A"), "/")
	if request.startsGitPush() {
		methods = "GET,POST"
	}
	for _, suffix := range []string{gitRefsSuffix, gitFetchSuffix} {
		if repository, isGit := strings.CutSuffix(path, suffix); isGit && !request.isUpgrade() {
			path = repository + "/" + anySegments
		}
	}
	host := dst.String()
	if dst.Port == DefaultPort("https") || dst.Port == DefaultPort("http") {
		host = host[:strings.LastIndexByte(host, ':')]
	}
	return methods + " " + host + path
}

// ListFilteredHosts returns the domains and the addresses that request rules name. isUnbounded is set if one has "*".
func (r *RuleSet) ListFilteredHosts() (names []string, prefixes []netip.Prefix, isUnbounded bool) {
	for _, list := range r.allHostLists() {
		for _, rule := range list.rules {
			switch {
			case rule.requests == nil:
			case rule.Prefix.IsValid():
				prefixes = append(prefixes, rule.Prefix)
			case rule.Name == "":
				isUnbounded = true
			case rule.Name == "localhost":
				names = append(names, rule.Name)
				prefixes = append(prefixes, netip.PrefixFrom(Loopback4, 8).Masked(), netip.PrefixFrom(netip.IPv6Loopback(), 128))
			default:
				names = append(names, rule.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), prefixes, isUnbounded
}
