// Package policy loads sluice's settings and makes its two decisions: whether a command may use a path
// ([Resolved.Decide]), and whether it may connect to a destination (the methods of [Policy.Network]).
//
//	p, err := policy.Load(policy.Options{AllowHosts: []string{"example.test"}})
//	...
//	dst, err := policy.ParseDestination(policy.TCP, "example.test:443")
//	...
//	fmt.Println(p.Network.DecideName(dst).Reason)
//
// [Load] merges, by increasing precedence, the user's settings file, the project's, the file in
// [Options.SettingsFile] and the other [Options]. A project file that the user has not trusted can only add
// restrictions. The administrator's managed settings apply last, and can also only add restrictions.
// [Policy.Resolve] then computes the path rules, the environment and the credentials for one command.
//
// Every verdict names its rule, the rule's source and the smallest change that would allow a denied access.
// Enforcement, reports and logs all use these verdicts, so they cannot disagree. This package enforces nothing:
// use package launcher to run a command under a policy.
package policy
