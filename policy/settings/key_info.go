package settings

import "strings"

// KeyInfo describes one setting.
type KeyInfo struct {
	Key     Key
	Section Section
	Type    Type
	Syntax  Syntax
	// Default is the value of a boolean that no source sets.
	Default bool
	// Permissive marks a boolean that allows more when it is true.
	Permissive bool
	// Choices are the only valid values of a string. The first is the default.
	Choices []string
	// StrictChoice is the element of Choices that allows the least.
	StrictChoice string
	Effect       Effect
	Managed      ManagedRule
	// Flag sets the key for one run.
	Flag string
	// FlagHelp is the usage text of Flag. A word in back quotes names the argument.
	FlagHelp string
	Doc      string
}

// OffFlag returns the flag that sets a boolean to false.
func (info KeyInfo) OffFlag() string { return strings.Replace(info.Flag, "--", "--no-", 1) }

// Syntax is the format of a string, or of the items of a list.
type Syntax int

// The syntaxes.
const (
	SyntaxText     Syntax = iota // any string
	SyntaxPathRule               // a path, which is resolved for each command
	SyntaxFilePath               // the path of a file that sluice reads
	SyntaxHostRule               // a host pattern with an optional port, or a request rule
	SyntaxBranch                 // a branch name or a glob
	SyntaxVariable               // NAME or NAME=VALUE
	SyntaxSecret                 // NAME=HOST[,HOST]
	SyntaxPort                   // a port, which a file has as a number
	SyntaxProxy                  // a part of the upstream proxy's configuration
	SyntaxHTTPSURL               // an https:// URL without credentials
	SyntaxSize                   // a number of bytes with an optional unit, or "none"
	SyntaxCount                  // a positive integer, or "none"
	SyntaxDuration               // a positive duration with a unit, such as 30m
)

// Effect is what an additional item of a list does to the policy.
type Effect int

// The effects.
const (
	EffectMixed  Effect = iota // it may allow or deny, depending on the other entries
	EffectGrant                // it never denies anything
	EffectDenial               // it never allows anything
)

// ManagedRule is how the managed entries of a key constrain those of the other sources.
type ManagedRule int

// The managed rules.
const (
	// ManagedStrictWins forces a managed value for which [Entry.IsStrict] holds, and ignores any other.
	ManagedStrictWins ManagedRule = iota
	// ManagedPrepend adds the managed items before the user's.
	ManagedPrepend
	// ManagedAllowlist limits the user's items to what each managed list covers. The managed items grant nothing.
	ManagedAllowlist
	// ManagedProxyRoute replaces the user's entries if a managed source names the upstream proxy.
	ManagedProxyRoute
	// ManagedProxyLogin supplies a default from the managed source that names the upstream proxy.
	ManagedProxyLogin
	// ManagedOnly makes the key an error in any other source.
	ManagedOnly
	// ManagedMinimum makes the lowest managed value the upper bound of a resource limit.
	ManagedMinimum
	// ManagedLocked forces the managed value, whatever it is.
	ManagedLocked
)

// Type is the kind of value that a setting holds.
type Type int

// The types of settings.
const (
	TypeBool Type = iota
	TypeString
	TypeList
)

// Section is a group of settings, which the editor shows as a tab.
type Section string

// The sections.
const (
	SectionGeneral     Section = "General"
	SectionFilesystem  Section = "Filesystem"
	SectionNetwork     Section = "Network"
	SectionCredentials Section = "Credentials"
)

// Sections lists the sections in display order.
var Sections = []Section{SectionGeneral, SectionFilesystem, SectionNetwork, SectionCredentials}
