// Package pathrule decides whether a sandboxed command may read or write a path.
//
// A [Builder] collects two kinds of [Rule], each of which covers a path and everything under it:
//
//   - A grant gives access. The grant with the longest path applies.
//   - A restriction lowers the level of every grant under it, at any depth, and gives no access.
//     The restriction with the lowest level applies.
//
// A path without a grant is denied. [Builder.Build] returns an immutable [RuleSet], which is safe for concurrent use.
//
// The package only decides; package fsguard enforces. It is not a supported API.
package pathrule
