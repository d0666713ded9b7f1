package redact

import "strings"

// TokenVariable is an environment variable from which a configuration file takes a token.
type TokenVariable struct {
	Name string
	// RegistryURL is unexpanded. It is "" if the file names no registry for the token.
	RegistryURL string
	encoding    secretEncoding
}

// ListTokenVariables returns the variables that are the whole value of a secret setting, in document order.
func (d *Document) ListTokenVariables() []TokenVariable {
	var variables []TokenVariable
	for setting := range d.root.descendants() {
		name := parseVariableName(setting.value)
		if name == "" || d.findBinding == nil {
			continue
		}
		found := d.findBinding(setting, nil)
		switch {
		case found.expandsVariables:
			for _, registryURL := range found.registryURLs {
				variables = append(variables, TokenVariable{Name: name, RegistryURL: registryURL, encoding: found.encoding})
			}
		case isSecretNode(setting):
			variables = append(variables, TokenVariable{Name: name})
		}
	}
	return variables
}

// ExpandRegistryURL returns RegistryURL with its variables replaced, or "" if one has no value.
func (v TokenVariable) ExpandRegistryURL(getenv func(string) string) string {
	return expandVariables(v.RegistryURL, getenv)
}

// Bind returns the placeholder token for the variable's value, encoded as the setting expects.
func (v TokenVariable) Bind(getenv func(string) string, bind BindFunc) string {
	r := redactor{Options: Options{Bind: bind}}
	return r.bindEncodedSecret(getenv(v.Name), v.ExpandRegistryURL(getenv), v.encoding)
}

// parseVariableName returns NAME for $NAME, ${NAME}, ${NAME?} and ${NAME:-default}, and "" for any other value.
func parseVariableName(value string) string {
	name, isReference := strings.CutPrefix(value, "$")
	if strings.HasPrefix(name, "{") && strings.Index(name, "}") == len(name)-1 {
		name = name[1:findAny(name, 0, ":-?}")]
	}
	if !isReference || spanForward(name, 0, isVariableNameByte) != len(name) {
		return ""
	}
	return name
}
