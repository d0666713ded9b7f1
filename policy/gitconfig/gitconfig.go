// Package gitconfig reads and writes Git's configuration files (git-config(1), "Syntax").
//
// sluice decides from a file's entries which paths to protect and which changes to save, so [Parse] accepts
// exactly the files that Git accepts and returns the keys and values that `git config --list` prints.
// It does not follow includes.
//
// Git versions differ in one respect: an unquoted tab or carriage return inside a value is kept since Git 2.45,
// and was replaced with a space before. Parse keeps it.
package gitconfig

import "strings"

// Entry is one setting. Section and Name are in lower case.
type Entry struct {
	// Section is empty for a key that precedes every section header.
	Section, Subsection, Name string
	Value                     string
	// EmptySubsection distinguishes [section ""] from [section].
	EmptySubsection bool
	// NoValue is set for a key without "=". Value is then "true", which is how Git reads it as a boolean;
	// Git rejects it where it expects a string.
	NoValue bool

	// irregularName is set when a NUL byte in the subsection ended the key, and the result cannot be written in
	// the ordinary syntax. Name can then hold any text, in upper case too.
	irregularName bool
}

// HasSubsection reports whether the key has a subsection, which may be empty.
func (e Entry) HasSubsection() bool { return e.Subsection != "" || e.EmptySubsection }

// hasHeader reports whether the entry follows a section header.
func (e Entry) hasHeader() bool { return e.Section != "" || e.HasSubsection() || e.irregularName }

// Key is the entry's name as `git config --list` prints it.
func (e Entry) Key() string {
	switch {
	case e.HasSubsection():
		return e.Section + "." + e.Subsection + "." + e.Name
	case e.hasHeader():
		return e.Section + "." + e.Name
	}
	return e.Name
}

// Pattern is the key with "*" for a subsection.
func (e Entry) Pattern() string {
	if e.HasSubsection() {
		e.Subsection = "*"
	}
	return e.Key()
}

// Config is a file's entries, in order.
type Config []Entry

// Get returns the last value of key, or "".
func (c Config) Get(key string) (value string) {
	for _, e := range c {
		if e.Key() == key {
			value = e.Value
		}
	}
	return value
}

// String formats the entries as a file, without the original's comments. Entries without a section come first,
// because the syntax cannot end a section.
func (c Config) String() string {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var preamble, sections strings.Builder
	for _, e := range c {
		if !e.hasHeader() {
			preamble.WriteString(e.Name + e.formatValue(escaper))
			continue
		}
		name := e.Name
		header := e.Section
		switch {
		case e.irregularName:
			header += ` "` + escaper.Replace(strings.TrimPrefix(e.Key(), e.Section+".")) + "\x00\""
			name = "unused"
		case e.HasSubsection():
			header += ` "` + escaper.Replace(e.Subsection) + `"`
		}
		sections.WriteString("[" + header + "]\n\t" + name + e.formatValue(escaper))
	}
	return preamble.String() + sections.String()
}

// formatValue returns the rest of the entry's line after its name. A Value that the caller changed
// takes precedence over NoValue.
func (e Entry) formatValue(escaper *strings.Replacer) string {
	if e.NoValue && e.Value == implicitValue {
		return "\n"
	}
	return ` = "` + escaper.Replace(e.Value) + "\"\n"
}
