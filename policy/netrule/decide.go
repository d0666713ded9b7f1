package netrule

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/policy/settings"
)

// Decide returns the verdict on dst, which has an address.
func (r *RuleSet) Decide(dst Destination) settings.Verdict {
	dst.Addr = canonicalizeAddr(dst.Addr)
	if verdict, blocked := r.checkBlocked(dst); blocked {
		return verdict
	}
	class := r.Classify(dst)
	if dst.Protocol == UDP || dst.Protocol == Ping {
		if verdict, denied := r.checkDatagramLimits(class); denied {
			return verdict
		}
	}
	return r.dropIneffectiveFix(dst, r.decideByClass(dst, class))
}

// DecideUnresolved returns the verdict on dst, whose name only the upstream proxy can resolve.
func (r *RuleSet) DecideUnresolved(dst Destination) settings.Verdict {
	if verdict, blocked := r.checkBlocked(dst); blocked {
		return verdict
	}
	return r.dropIneffectiveFix(dst, r.decideByClass(dst, r.classifyName(dst.Name)))
}

func (r *RuleSet) classifyName(name string) Class {
	if r.hostNetwork.IsLocalName(name) {
		return ClassLocal
	}
	return ClassInternet
}

// DecideName returns the verdict on dst before its name is resolved. Allowed means that the name may be looked up;
// each address must then pass [RuleSet.Decide]. A DNS query can exfiltrate data, so it is allowed only if some
// answer could be.
func (r *RuleSet) DecideName(dst Destination) settings.Verdict {
	return r.dropIneffectiveFix(dst, r.decideLookup(dst))
}

// checkBlocked returns a denial if dst matches blockedHosts or cannot be classified.
func (r *RuleSet) checkBlocked(dst Destination) (_ settings.Verdict, blocked bool) {
	if r.hostNetworkErr != nil {
		return settings.Verdict{
			Reason: "the host's network configuration is unknown: " + r.hostNetworkErr.Error(),
			Source: settings.Source{Origin: settings.FromSystem},
		}, true
	}
	rule := r.blockedHosts.match(dst)
	if rule == nil {
		return settings.Verdict{}, false
	}
	return r.dropIneffectiveFix(dst, settings.Verdict{
		Reason: "blockedHosts has " + rule.Text,
		Source: rule.Source,
		Fix:    settings.Fix{settings.NewRemoval(rule.Entry)},
	}), true
}

// checkDatagramLimits returns a denial if no UDP or ping may reach an address of class.
func (r *RuleSet) checkDatagramLimits(class Class) (_ settings.Verdict, denied bool) {
	if rule := r.findNameRule(); rule != nil {
		reason := "UDP and ping carry no name, and " + rule.Key.ShortName() + " has the name " + rule.Text
		return settings.Verdict{Reason: reason, Source: rule.Source}, true
	}
	if rule := r.firstRequestRule; rule != nil {
		reason := "UDP could carry HTTP/3, and " + rule.Key.ShortName() + " has " + rule.Text
		return settings.Verdict{Reason: reason, Source: rule.Source}, true
	}
	if r.upstream != nil {
		const reason = "UDP and ping cannot go through the upstream proxy"
		return settings.Verdict{Reason: reason, Source: r.upstream.Source}, true
	}
	if class == ClassLoopback {
		const reason = "UDP and ping never reach the host's loopback"
		return settings.Verdict{Reason: reason, Source: settings.Source{Origin: settings.FromDefault}}, true
	}
	return settings.Verdict{}, false
}

func (r *RuleSet) decideByClass(dst Destination, class Class) settings.Verdict {
	switch class {
	case ClassInternet:
		return r.decideInternet(dst)
	case ClassMetadata:
		return r.decideMetadata(dst)
	}
	return r.decideLocal(dst, class)
}

// decideMetadata allows a cloud metadata address only by a rule for that single address.
func (r *RuleSet) decideMetadata(dst Destination) settings.Verdict {
	rule := r.localHosts.matchAddr(dst.Addr, dst, acceptAny)
	if rule != nil && rule.Prefix.IsSingleIP() && findUnmatched(r.managedLocalHosts, dst) == nil {
		return allowByRule(rule)
	}
	dst.Name = ""
	return settings.Verdict{
		Reason: dst.Addr.String() + " is a cloud metadata address",
		Source: settings.Source{Origin: settings.FromDefault},
		Fix:    newLocalHostFix(dst),
	}
}

func (r *RuleSet) decideLocal(dst Destination, class Class) settings.Verdict {
	if rule := r.localHosts.match(dst); rule != nil && findUnmatched(r.managedLocalHosts, dst) == nil {
		return allowByRule(rule)
	}
	verdict := decideByBool(r.allowLocalNetwork)
	if verdict.Allowed && class != ClassLoopback {
		verdict = r.applyAllowedHosts(dst, verdict)
	}
	if !verdict.Allowed {
		if dst.Addr.IsValid() {
			verdict.Reason = fmt.Sprintf("%s is a local address, and %s", dst.Addr, verdict.Reason)
		}
		verdict.Fix = newLocalHostFix(dst)
	}
	return verdict
}

func (r *RuleSet) decideInternet(dst Destination) settings.Verdict {
	verdict := decideByBool(r.allowOutbound)
	listVerdict := r.applyAllowedHosts(dst, verdict)
	if verdict.Allowed {
		return listVerdict
	}
	verdict.Fix = append(settings.Fix{{Key: settings.AllowOutbound}}, listVerdict.Fix...)
	// A first allowedHosts entry keeps the rest of the internet denied,
	// but it would also deny a local network that is allowed.
	if len(r.allowedHosts.rules) == 0 && !r.allowLocalNetwork.On {
		verdict.Fix = append(verdict.Fix, settings.Change{Key: settings.AllowedHosts, Value: dst.Host()})
	}
	return verdict
}

// applyAllowedHosts returns the verdict of the allowedHosts lists on dst, or fallback if there are none.
func (r *RuleSet) applyAllowedHosts(dst Destination, fallback settings.Verdict) settings.Verdict {
	list := r.allowedHosts
	if unmatched := r.findUnmatchedAllowedHosts(dst); unmatched != nil {
		list = unmatched.hostList
	}
	if len(list.rules) == 0 {
		return fallback
	}
	if rule := list.match(dst); rule != nil {
		return allowByRule(rule)
	}
	verdict := settings.Verdict{
		Reason: "not in allowedHosts",
		Source: list.rules[0].Source,
		Fix:    settings.Fix{{Key: settings.AllowedHosts, Value: dst.Host()}},
	}
	if !dst.Addr.IsValid() && len(list.prefixes) > 0 {
		verdict.Reason += ", whose address rules cause no lookup"
	}
	return verdict
}

func (r *RuleSet) decideLookup(dst Destination) settings.Verdict {
	if verdict, blocked := r.checkBlocked(dst); blocked {
		return verdict
	}
	if rule := r.localHosts.matchName(dst, acceptAny); rule != nil && mayMatchAll(r.managedLocalHosts, dst) {
		return allowByRule(rule)
	}
	internetVerdict := r.decideInternet(dst)
	if internetVerdict.Allowed {
		return internetVerdict
	}
	isLocalName := r.hostNetwork.IsLocalName(dst.Name)
	if r.allowLocalNetwork.On && r.mayMatchAllowedHosts(dst) {
		if isLocalName || r.allowedHosts.matchName(dst, acceptAny) != nil {
			return decideByBool(r.allowLocalNetwork)
		}
	}
	if !isLocalName {
		return internetVerdict
	}
	verdict := r.decideLocal(dst, ClassLocal)
	if !verdict.Allowed {
		return verdict
	}
	return settings.Verdict{
		Reason: "no rule has this name, so it is not looked up",
		Source: verdict.Source,
		Fix:    newLocalHostFix(dst),
	}
}

// mayMatchAllowedHosts reports whether some address of dst's name could match every allowedHosts list.
func (r *RuleSet) mayMatchAllowedHosts(dst Destination) bool {
	if len(r.allowedHosts.rules) > 0 && !r.allowedHosts.mayMatch(dst) {
		return false
	}
	return mayMatchAll(r.managedAllowedHosts, dst) && mayMatchAll(r.projectAllowedHosts, dst)
}

func mayMatchAll(lists []compiledAllowlist, dst Destination) bool {
	return !slices.ContainsFunc(lists, func(list compiledAllowlist) bool { return !list.mayMatch(dst) })
}

func allowByRule(rule *hostRule) settings.Verdict {
	return settings.Verdict{Allowed: true, Reason: rule.Key.ShortName() + " has " + rule.Text, Source: rule.Source}
}

// decideByBool returns the verdict of a boolean setting.
func decideByBool(entry settings.Entry) settings.Verdict {
	if entry.On {
		return settings.Verdict{Allowed: true, Reason: entry.Key.ShortName() + " is on", Source: entry.Source}
	}
	return settings.Verdict{Reason: entry.Key.ShortName() + " is off", Source: entry.Source}
}

func newLocalHostFix(dst Destination) settings.Fix {
	return settings.Fix{{Key: settings.AllowedLocalHosts, Value: dst.String()}}
}
