package policy

import (
	"slices"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/settings"
)

// Options are the settings of one run. Like command-line flags, they take precedence over
// every settings file of the user's. The zero value overrides nothing.
type Options struct {
	// Dir is the working directory. It defaults to the process's.
	Dir string
	// Environ is the host's environment. It defaults to the process's.
	Environ []string
	// SettingsFile is an additional settings file (--settings).
	SettingsFile string
	// Agent adds the rules of an agent's profile. It is not a supported API.
	Agent agent.Launch

	ReadWrite  []string // --rw
	ReadOnly   []string // --ro
	Deny       []string // --deny
	Mask       []string // --mask
	AllowHosts []string // --allow-host
	AllowLocal []string // --allow-local
	BlockHosts []string // --block-host

	AllowRequests   []string // --allow-request
	BlockRequests   []string // --block-request
	ProtectBranches []string // --protect-branch

	// Protect names the caller's own files, which commands must not change even inside a writable grant.
	Protect []string

	Publish []string // --publish
	Env     []string // --env
	Secrets []string // --secret

	Upstream string // --upstream

	// The limits apply to each command with its descendants. "none" overrides a limit in the settings files.
	Memory       string // --memory, such as "512M"
	MaxProcesses string // --max-processes

	// Cloud has the flags of `sluice cloud`.
	Cloud CloudOptions

	// A nil boolean keeps the value from the settings files.
	Internet   *bool // --internet, --no-internet
	LAN        *bool // --lan, --no-lan
	Sandbox    *bool // --sandbox, --no-sandbox
	Checkpoint *bool // --checkpoint, --no-checkpoint
	SSHAgent   *bool // --ssh-agent
}

// CloudOptions override the settings under "cloud".
type CloudOptions struct{ Context, Namespace, Image, IdleTimeout string }

// Lists maps each list setting to the field that adds to it.
func (o *Options) Lists() map[settings.Key]*[]string {
	return map[settings.Key]*[]string{
		settings.ReadWritePaths:    &o.ReadWrite,
		settings.ReadOnlyPaths:     &o.ReadOnly,
		settings.DeniedPaths:       &o.Deny,
		settings.MaskedPaths:       &o.Mask,
		settings.AllowedHosts:      &o.AllowHosts,
		settings.AllowedLocalHosts: &o.AllowLocal,
		settings.BlockedHosts:      &o.BlockHosts,
		settings.AllowedRequests:   &o.AllowRequests,
		settings.BlockedRequests:   &o.BlockRequests,
		settings.ProtectedBranches: &o.ProtectBranches,
		settings.PublishPorts:      &o.Publish,
		settings.PassEnv:           &o.Env,
		settings.Secrets:           &o.Secrets,
	}
}

// Booleans maps each boolean setting to the field that overrides it.
func (o *Options) Booleans() map[settings.Key]**bool {
	return map[settings.Key]**bool{
		settings.AllowOutbound:     &o.Internet,
		settings.AllowLocalNetwork: &o.LAN,
		settings.Enabled:           &o.Sandbox,
		settings.Checkpoints:       &o.Checkpoint,
		settings.SSHAgent:          &o.SSHAgent,
	}
}

// Strings maps each string setting to the field that overrides it, unless that field is empty.
func (o *Options) Strings() map[settings.Key]*string {
	return map[settings.Key]*string{
		settings.ProxyURL:         &o.Upstream,
		settings.MemoryLimit:      &o.Memory,
		settings.ProcessLimit:     &o.MaxProcesses,
		settings.CloudContext:     &o.Cloud.Context,
		settings.CloudNamespace:   &o.Cloud.Namespace,
		settings.CloudImage:       &o.Cloud.Image,
		settings.CloudIdleTimeout: &o.Cloud.IdleTimeout,
	}
}

// With returns the options with fix applied. It cannot remove an entry that comes from a file.
func (o Options) With(fix settings.Fix) Options {
	for _, change := range fix {
		if list := o.Lists()[change.Key]; list != nil {
			*list = slices.DeleteFunc(slices.Clone(*list), func(item string) bool { return item == change.Value })
			if change.RemoveFrom == nil {
				*list = append(*list, change.Value)
			}
		} else if boolean := o.Booleans()[change.Key]; boolean != nil {
			*boolean = new(true)
		}
	}
	return o
}

// listEntries returns an entry for each value in the options, with its flag as the source.
func (o *Options) listEntries() []settings.Entry {
	var entries []settings.Entry
	lists := o.Lists()
	booleans := o.Booleans()
	texts := o.Strings()
	for _, info := range settings.Keys {
		source := settings.Source{Origin: settings.FromFlag, Name: info.Flag}
		if list := lists[info.Key]; list != nil {
			for _, text := range *list {
				entries = append(entries, settings.Entry{Key: info.Key, Text: text, Source: source})
			}
		}
		if text := texts[info.Key]; text != nil && *text != "" {
			entries = append(entries, settings.Entry{Key: info.Key, Text: *text, Source: source})
		}
		if boolean := booleans[info.Key]; boolean != nil && *boolean != nil {
			if !**boolean {
				source.Name = info.OffFlag()
			}
			entries = append(entries, settings.Entry{Key: info.Key, On: **boolean, Source: source})
		}
	}
	return entries
}
