package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/sluice/sluice/cmd/internal/registries"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/proxy/egress"
)

// allowRegistries adds the rules for the registries of the installed package managers, or only prints them.
func allowRegistries(ctx context.Context, scope allowScope, isDryRun bool) error {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		return err
	}
	indexes, err := queryManagers(ctx, p)
	if err != nil {
		return err
	}
	var plan registryPlan
	if err := plan.addRegistries(indexes); err != nil {
		return err
	}
	if err := plan.addLocalHosts(ctx); err != nil {
		return err
	}
	// These names come from servers, which must not obtain a grant for the local network.
	if err := plan.addRegistries(plan.listDownloadServers(ctx, indexes)); err != nil {
		return err
	}
	additions := slices.Concat(buildAdditions(settings.AllowedRequests, plan.options.AllowRequests...),
		buildAdditions(settings.AllowedLocalHosts, plan.options.AllowLocal...))
	if isDryRun {
		for _, addition := range additions {
			fmt.Println(textutil.Printable("would add " + addition.Key.ShortName() + " " + addition.Value))
		}
		if policy.BecomesAllowlist(p, plan.policy) {
			report.PrintNotice("note: commands would then reach " + allowlistDescription)
		}
	} else if err := allowRequests(scope, additions); err != nil {
		return err
	}
	plan.printConflicts(ctx)
	return nil
}

// queryManagers asks all package managers concurrently, and reports those that fail.
func queryManagers(ctx context.Context, p *policy.Policy) ([]registries.Registry, error) {
	resolved, err := p.Resolve(policy.Command{})
	if err != nil {
		return nil, err
	}
	if !resolved.IsTrustedPath(p.Host.Home) {
		return nil, errors.New("a sandboxed command could have changed the package managers' files in " + p.Host.Home)
	}
	host := registries.Host{Env: p.Host, Paths: &lockedPathChecker{resolved: resolved}}
	results := make([][]registries.Registry, len(registries.Managers))
	queryErrors := make([]error, len(registries.Managers))
	var queries sync.WaitGroup
	for index, manager := range registries.Managers {
		queries.Go(func() { results[index], queryErrors[index] = manager.ListRegistries(ctx, host) })
	}
	queries.Wait()
	for index, err := range queryErrors {
		if err != nil {
			report.PrintNoticef("registries of %s may be missing: %v", registries.Managers[index].Program, err)
		}
	}
	var found []registries.Registry
	for _, registry := range slices.Concat(results...) {
		found = appendMissing(found, registry)
	}
	if len(found) == 0 {
		return nil, errors.New("no installed package manager reported a registry")
	}
	return found, ctx.Err()
}

// lockedPathChecker serializes the use of resolved, which has caches.
type lockedPathChecker struct {
	mutex    sync.Mutex
	resolved *policy.Resolved
}

func (c *lockedPathChecker) FindExecutable(name string) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.resolved.FindExecutable(name)
}

func (c *lockedPathChecker) IsTrustedPath(path string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.resolved.IsTrustedPath(path)
}

// registryPlan accumulates the entries to save.
type registryPlan struct {
	options      policy.Options
	destinations []netrule.Destination
	// policy is the current policy with options applied.
	policy *policy.Policy
}

// addRegistries adds the request rules of found.
func (plan *registryPlan) addRegistries(found []registries.Registry) (err error) {
	for _, registry := range found {
		plan.options.AllowRequests = appendMissing(plan.options.AllowRequests, registry.BuildRules()...)
		plan.destinations = appendMissing(plan.destinations, registry.Destination)
	}
	plan.policy, err = policy.Load(plan.options)
	return err
}

// addLocalHosts adds an allowedLocalHosts entry for each destination that needs one.
func (plan *registryPlan) addLocalHosts(ctx context.Context) (err error) {
	dialer := newDiagnosticDialer(plan.policy)
	defer dialer.Close()
	for _, destination := range plan.destinations {
		if needsLocalEntry(dialer.Explain(ctx, destination)) {
			plan.options.AllowLocal = append(plan.options.AllowLocal, destination.String())
		}
	}
	plan.policy, err = policy.Load(plan.options)
	return err
}

// needsLocalEntry reports whether only allowedLocalHosts lifts a denial. A cloud metadata address is never granted.
func needsLocalEntry(finding egress.Finding) bool {
	isMetadata := func(address egress.Address) bool { return address.Class == netrule.ClassMetadata }
	return !finding.Allowed && !slices.ContainsFunc(finding.Addresses, isMetadata) &&
		len(finding.Fix) == 1 && finding.Fix[0].Key == settings.AllowedLocalHosts
}

// listDownloadServers asks indexes for their download servers, under the planned policy.
func (plan *registryPlan) listDownloadServers(
	ctx context.Context, indexes []registries.Registry,
) []registries.Registry {
	dialer := newDiagnosticDialer(plan.policy)
	defer dialer.Close()
	var found []registries.Registry
	for _, index := range indexes {
		servers, err := index.ListDownloadServers(ctx, dialer)
		if err != nil {
			report.PrintNoticef("the download host of %s may be missing: %v", index.URL.Host, err)
		}
		found = append(found, servers...)
	}
	return found
}

// printConflicts reports the registries for which another setting overrides the planned rules.
func (plan *registryPlan) printConflicts(ctx context.Context) {
	dialer := newDiagnosticDialer(plan.policy)
	defer dialer.Close()
	rules := plan.policy.Network
	upload := netrule.Request{Method: http.MethodPut, Path: "/package", HasBody: true}
	for _, destination := range plan.destinations {
		finding := dialer.Explain(ctx, destination)
		if len(finding.Addresses) > 0 {
			destination.Addr = finding.Addresses[0].Addr
		}
		switch {
		case finding.Denied():
			report.PrintNoticef("note: %s is still denied: %s", destination, finding.Why())
			report.PrintHint("sluice why connect " + destination.String())
		case !rules.FiltersRequests(destination), rules.DecideRequest(destination, upload).Allowed:
			report.PrintNoticef("note: another rule still allows publishing to %s", destination)
			report.PrintHint("sluice why request PUT " + destination.String() + upload.Path)
		}
	}
}

func appendMissing[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
