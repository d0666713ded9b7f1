// Package redact removes credentials from developer tools' configuration files and from environment variables.
//
// [Parse] reads a file into a tree of settings. [Document.Redact] classifies each setting by its key and by the
// shape of its value, and writes the tree back without its comments:
//
//	document, err := redact.Parse(redact.Npmrc, text)
//	if err != nil {
//		return err // the caller omits the file
//	}
//	result := document.Redact(redact.Options{Bind: bindToken, Getenv: os.Getenv})
//
// A secret for which the file names a registry is replaced by a placeholder token. Any other is removed. A secret with
// neither a recognized key nor a recognized shape, such as a random path segment of a URL, is not detected.
//
// [ParseDotenv] and [Dotenv.Mask] do the same for a dotenv file, with a placeholder token for every secret.
//
// To bind another tool's tokens, add a [Format] with a bindingRule to the formats table.
//
// The package runs on every launch, so it compiles no regular expression and does no I/O.
package redact
